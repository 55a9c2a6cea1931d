/* Finds silence. A node pings one process of its own world, the next on a ring, and one of each world that it
 * is connected to. Only the parts of the node include this. */
#pragma once

#include "ft/protocol/membership.h"

void detector_receive(struct node *node, const struct datagram *datagram);
/* Picks whom to watch, after a change of membership. */
void detector_retarget(struct node *node);
void detector_settle(struct node *node);
/* The node did not run for this long, so that time counts as nobody's silence. */
void detector_discount_delay(struct node *node, int64_t delay);
