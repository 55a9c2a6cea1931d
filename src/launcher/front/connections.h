/* Which worlds are connected, as LINK_CONNECTION defines it. */
#pragma once

#include "launcher/front/job.h"

void connections_set(const struct rank *rank, uint64_t world, enum link_bond bond);
/* The rank is gone. */
void connections_drop(const struct rank *rank);
/* Sets `is_marked` in the worlds that are connected to this one, directly or not, and clears it in the rest.
 */
void connections_mark(struct world *world);
/* Whether some live rank is connected to the world. */
bool connections_hold(const struct world *world);
/* Tells those who are parting from its world that a rank has left. */
void connections_tell_parting(const struct rank *dead);
