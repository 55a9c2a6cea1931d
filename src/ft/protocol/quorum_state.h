/* The state and the timing of one round of quorum.c. Only that and quorum_vote.c include this. */
#pragma once

#include "ft/protocol/answer_set.h"
#include "ft/protocol/membership.h"

enum quorum_state {
    QUORUM_PINGING, /* finds out who is present */
    QUORUM_VOTING,  /* also asks those for their votes; only under PARTITION_MAJORITY, in its own world */
};

struct quorum_round {
    enum quorum_state state;
    int64_t began;
    int64_t all_called_at; /* when the last member was first pinged, or NEVER */
    int64_t next_burst;
    uint32_t cursor; /* the position on the ring of the next member to ask */
    uint32_t called; /* the furthest position so far */
    bool has_declared_suspect;
    bool is_forced; /* by a member that found no majority, so it goes on without a suspect */
    struct answer_set present;

    int64_t next_vote_at; /* the earliest time for a vote */
    int64_t vote_opened;  /* while voting; it also identifies the vote */
    struct answer_set votes;
};

/* Rounds begin within this time after the suspicion, so that most watchers see another's first. */
static inline int64_t quorum_stagger(const struct node *node)
{
    return node->setup.timeout / 4;
}

/* The least time that members get to answer a ping: more than the round trip of DETECT-1, T/10. */
static inline int64_t quorum_answer_time(const struct node *node)
{
    return node->setup.timeout / 8;
}

/* How long a vote is open: enough to repeat a lost request several times, after all have been asked at half
 * the full speed. */
static inline int64_t quorum_vote_time(const struct node *node)
{
    return node->setup.timeout / 4 + 2 * node_sweep_time(node->setup.size);
}

/* How long a candidate may stand back for another. */
static inline int64_t quorum_vote_pause(const struct node *node)
{
    return node->setup.timeout + 2 * node_sweep_time(node->setup.size);
}

/* How long another's round puts off this node's: the whole of its pinging and of its vote. */
static inline int64_t quorum_deferral(const struct node *node)
{
    return node_sweep_time(node->setup.size) + node->setup.timeout + quorum_vote_time(node);
}

/* In place of a random number, so that a node is deterministic. */
static inline uint64_t quorum_scramble(uint64_t value)
{
    value = (value + 1) * 0x9e3779b97f4a7c15;
    return value ^ value >> 32;
}
