/* Turns a suspicion into a verdict. The node that suspects pings every member of the world, which finds all
 * who are silent at once, and shows which side of a partition it is on. Only the parts of the node include
 * this. */
#pragma once

#include "ft/protocol/membership.h"

void quorum_receive(struct node *node, const struct datagram *datagram);
/* Starts, continues or ends the round of this world, as its suspicion requires. */
void quorum_settle(struct node *node, struct membership *membership);
/* As node_may_lack_quorum. */
bool quorum_may_be_lacking(const struct node *node);
void quorum_abandon(struct membership *membership);
