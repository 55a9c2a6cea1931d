/* The vote that lets a node declare others failed where no launcher settles partitions (FAIL-12). Only
 * quorum.c includes this. */
#pragma once

#include "ft/protocol/quorum_state.h"

/* Those lately declared silent still count in the electorate. A tie goes to the side with the lowest rank. */
bool vote_is_majority(const struct membership *membership, struct answer_set *side);
/* Opens a vote when it may, and gives up one that has taken too long. True once it is won. */
bool vote_advance(struct node *node, struct membership *membership);
void vote_close(struct quorum_round *quorum);
void vote_on_request(struct node *node, const struct datagram *request);
