/* The work that each poll does for the busy peers: those with something queued, held back or closing. Call
 * with the global lock held. */
#pragma once

#include "core/engine/engine_state.h"

/* Writes what they have queued, and frees those that are no longer needed. True if anything happened. */
bool peers_write_queues(struct progress *progress);
bool peers_have_nothing_to_send(struct engine *engine);
