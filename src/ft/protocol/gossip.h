/* Spreads facts. Each node keeps a log of those it has learnt, and sends each of its O(log n) neighbours what
 * that one has not yet confirmed. A neighbour always gets the log from its first unconfirmed fact on, so no
 * fact arrives anywhere before one that its author knew. Only the parts of the node include this. */
#pragma once

#include "ft/protocol/membership.h"

#include <uthash.h>

struct entry {
    struct fact fact;
    int64_t number, expires;
    UT_hash_handle hh; /* hh.next is the next newer */
};

/* Adds it to the log. False if it was there. */
bool gossip_log(struct node *node, struct fact fact);
/* Call before and after learning a datagram's facts, so that they are not sent straight back. */
bool gossip_is_level_with(const struct node *node, struct process_id neighbour);
void gossip_hear_noted(struct node *node, struct process_id neighbour, int64_t number);
/* Makes the process a neighbour until it has the log as it is now. */
void gossip_confide(struct node *node, struct process_id process);
/* The process needs no more news. */
void gossip_excuse(struct node *node, struct process_id process);
/* Picks the neighbours anew, after a change of membership. */
void gossip_rewire(struct node *node);
/* Sends what is due. */
void gossip_settle(struct node *node);
/* Tells the neighbours that have all the news that this node is leaving. */
void gossip_say_farewell(struct node *node);
/* Up to `room` live neighbours in this world. Returns how many. */
size_t gossip_neighbours(const struct node *node, struct process_id *neighbours, size_t room);
void gossip_destroy(struct node *node);
