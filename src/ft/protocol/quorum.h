/* Turns a suspicion into a verdict. The node that suspects calls the roll of the whole world, which finds all
 * who are silent at once, and shows which side of a partition it is on. Only the parts of the node include
 * this. */
#pragma once

#include "ft/protocol/membership.h"

void quorum_hear(struct node *node, const struct datagram *datagram);
/* Starts, continues or ends the census of this world, as its suspicion requires. */
void quorum_settle(struct node *node, struct membership *membership);
void quorum_abandon(struct membership *membership);
