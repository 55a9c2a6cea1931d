/* What the parts of a node pass to its driver. Only they include this. */
#pragma once

#include "ft/protocol/node.h"

/* Sends a datagram with no facts. */
void node_send(struct node *node, enum datagram_kind kind, struct process_id to, int64_t value,
               struct process_id subject, unsigned flags);
void node_answer(struct node *node, const struct datagram *question, enum datagram_kind kind);
/* This process must terminate, because the others go on without it. */
void node_expel(struct node *node, enum termination_cause why);
