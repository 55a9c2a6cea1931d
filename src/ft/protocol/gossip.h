/* Spreads facts. Each node keeps a log of those it has learnt, and sends each of its O(log n) neighbors what
 * that one has not yet confirmed. A neighbor always gets the log from its first unconfirmed fact on, so no
 * fact arrives anywhere before one that its author knew. Only the parts of the node include this. */
#pragma once

#include "ft/protocol/membership.h"

#include <uthash.h>

struct gossip_entry {
    struct fact fact, key;
    int64_t number, expires;
    UT_hash_handle hh; /* hh.next is the next newer */
};

/* Adds it to the log. False if it was there. */
bool gossip_log(struct node *node, struct fact fact);
/* Whether the log has only what the launcher tells this world, if anything. */
bool gossip_is_all_forwarded(const struct node *node);
/* Call before and after learning a datagram's facts, so that they are not sent straight back. */
bool gossip_is_acked_by(const struct node *node, struct process_id neighbor);
void gossip_on_ack(struct node *node, struct process_id neighbor, int64_t number);
/* Makes the process a neighbor until it has the log as it is now. */
void gossip_add_temporary_peer(struct node *node, struct process_id process);
/* The process needs no more news. */
void gossip_drop_peer(struct node *node, struct process_id process);
/* Picks the neighbors anew, after a change of membership. */
void gossip_choose_neighbors(struct node *node);
/* Sends what is due. */
void gossip_settle(struct node *node);
/* Tells the neighbors that have all the news that this node is leaving. */
void gossip_send_leave(struct node *node);
/* Up to `room` live neighbors in this world. Returns how many. */
size_t gossip_neighbors(const struct node *node, struct process_id *neighbors, size_t room);
/* As the functions of node.h that end in the same words. */
int64_t gossip_history_position(const struct node *node);
void gossip_skip_history(struct node *node, uint64_t world, int64_t position);
bool gossip_is_flushed(const struct node *node);
void gossip_destroy(struct node *node);
