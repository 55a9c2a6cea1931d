/* How many frames an engine has exchanged with each peer. Two processes whose counts agree have no frame on
 * its way between them. Call with the global lock held. */
#pragma once

#include "base/blocked_report.h"

struct engine;

/* Returns the peers in the order of blocked_peer_compare, in memory that the caller frees. */
struct blocked_peer *frame_counts_list(const struct engine *engine, uint32_t *count);
/* Whether the connection to a live process has broken, so that one of the two is about to terminate. */
bool frame_counts_have_lost_peer(const struct engine *engine);
