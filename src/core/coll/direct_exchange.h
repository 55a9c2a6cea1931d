/* The algorithm that sends each block straight to the member that it is for, and receives one from each.
 * Empty blocks do not travel. Call with the global lock held. */
#pragma once

#include "core/coll/buffer_blocks.h"
#include "core/coll/team.h"

/* Either view may be NULL. This process's own block is left to the caller, who may be outside the team. */
void direct_exchange(struct schedule *schedule, const struct team *team, const struct blocks_view *send,
                     const struct blocks_view *receive);
/* With both views, and this process's own block too. */
void direct_exchange_and_copy(struct schedule *schedule, const struct team *team,
                              const struct blocks_view *send, const struct blocks_view *receive);
/* For the root of a scatter, with its own block too. */
void direct_scatter(struct schedule *schedule, const struct team *team, const struct blocks_view *all,
                    struct buffer mine);
