/* Chooses one winner among the processes that call MPIX_Quit_claim on a communicator. Every node keeps a
 * record for each claim that it has been asked about, and only answers. A claimant does all the rest, since
 * only it knows the members. spec/claim.md has the protocol. Only the parts of the node include this. */
#pragma once

#include "base/process_span.h"
#include "ft/protocol/membership.h"

/* As node_claim, with the members in ascending order. It takes over their memory. */
void claim_begin(struct node *node, uint64_t context, struct process_span *members, size_t count);
void claim_receive(struct node *node, const struct datagram *datagram);
/* Does what a change of membership or the time has made due. */
void claim_settle(struct node *node);
/* As node_claim_holder. */
struct process_id claim_holder(const struct node *node);
void claim_destroy(struct node *node);
