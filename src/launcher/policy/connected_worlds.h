/* Which worlds are connected, as LINK_CONNECTION defines it. */
#pragma once

#include "launcher/policy/job.h"

void connected_worlds_set(struct job *job, const struct rank *rank, uint64_t world,
                          enum link_world_state state);
/* Removes the connections of a rank that is gone. */
void connected_worlds_remove_rank(struct job *job, const struct rank *rank);
/* Sets `is_marked` in this world and those that are connected to it, directly or not. Clears it in the rest.
 */
void connected_worlds_mark(struct job *job, const struct world *world);
/* Whether some live rank is connected to the world, or is disconnecting from it. */
bool connected_worlds_refer_to(const struct job *job, const struct world *world);
/* Tells the ranks that are disconnecting from its world that a rank is gone. To them it has only left. */
void connected_worlds_notify_disconnecting(struct job *job, const struct rank *gone);
void connected_worlds_clear(struct job *job);
