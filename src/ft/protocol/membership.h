/* What a node knows of one world, and what the parts of the node share. Only they include this. */
#pragma once

#include "base/clock.h"
#include "ft/protocol/node_output.h"

#include <uthash.h>

struct terminated_ranks {
    enum termination_cause cause;
    struct rank_set ranks;
    struct terminated_ranks *next;
};

struct membership {
    uint64_t world;
    struct rank_set members; /* all of its own world; the partners in another */
    struct rank_set terminated;
    struct terminated_ranks *by_cause; /* the same ranks, in one entry for each cause that has occurred */
    /* A process in the scope of another's quit counts as terminated, but may still be running as the winner
     * of a claim. These cannot: they have exited, have announced a termination themselves, or no longer
     * answer. */
    struct rank_set done;
    bool has_fenced;
    bool supervised; /* the same launcher declares its failures */
    bool entered;    /* all of it waits in MPI_Finalize or has terminated */
    bool awaited;    /* scratch of the finalize barrier */
    bool is_disconnecting;
    /* Those lately declared silent. A partition may have kept that news from the other side, where they vote.
     */
    struct {
        uint32_t count, lowest;
        int64_t until;
    } lately_silent;

    int64_t log_start;           /* the number of the last fact that this world need not be sent */
    bool is_in_connection_graph; /* a FACT_CONNECTED names it, so the wait in MPI_Finalize depends on what is
                                    known of it */
    int64_t forget_at;           /* while it is only remembered */
    UT_hash_handle hh;

    /* failure_detector.c */
    uint32_t target;         /* whom this process watches, or RANK_NONE */
    int64_t last_acked_ping; /* when the last ping that the target answered was sent */
    int64_t next_ping;
    bool suspects;
    struct quorum_round *quorum;
    struct membership *next;
};

/* NULL if nothing is known of the world. */
struct membership *membership_find(const struct node *node, uint64_t world);
/* A world that has no member yet is only remembered: it costs no time, and is forgotten after a while. */
struct membership *membership_of(struct node *node, uint64_t world);
void membership_add_members(struct node *node, struct membership *membership, struct rank_range ranks);
/* It may free the membership, whose quorum round must be over. */
void membership_remove_member(struct node *node, struct membership *membership, uint32_t rank);
void memberships_forget_old(struct node *node);
void memberships_destroy(struct node *node);
/* The first live member from this rank on, wrapping around; RANK_NONE if there is none. */
uint32_t membership_next_live(const struct membership *membership, uint32_t from);
/* Records the cause for those that were live, notifies the driver, and returns whether there were any. */
bool membership_set_terminated(struct node *node, struct membership *membership, struct rank_range ranks,
                               enum termination_cause cause);
void membership_set_done(struct node *node, struct process_id process);
/* The step of a ring that visits every rank and whose neighbors lie far apart, so on different hosts. */
uint32_t membership_stride(uint32_t size);

/* TERMINATION_NONE while the process is live. */
enum termination_cause membership_termination_of(const struct node *node, struct process_id process);
uint32_t membership_count_live(const struct membership *membership);

/* The time between two pings of the failure detector. */
static inline int64_t detector_period(const struct node *node)
{
    return node->setup.timeout / 10;
}

/* The silence after which a process is suspected. Half of the timeout is left to find a quorum. */
static inline int64_t detector_suspicion_time(const struct node *node)
{
    return node->setup.timeout / 2;
}

static inline bool membership_is_live(const struct membership *membership, uint32_t rank)
{
    return rank_set_contains(&membership->members, rank) && !rank_set_contains(&membership->terminated, rank);
}

static inline struct process_id membership_member(const struct membership *membership, uint32_t rank)
{
    return (struct process_id){membership->world, rank};
}

static inline uint32_t node_rank(const struct node *node)
{
    return (uint32_t)node->setup.self.rank;
}

/* How long news can be on its way: longer than a process can be cut off and not fail. */
static inline int64_t node_news_lifetime(const struct node *node)
{
    const int64_t min = 30 * SECOND;
    const int64_t max = 3600 * SECOND;
    return node->setup.timeout > max / 8 ? max : min + 6 * node->setup.timeout;
}

/* For a name that another process has sent. The sizes of other worlds are not known. */
static inline bool node_can_exist(const struct node *node, struct process_id process)
{
    return process.rank < (process.world == node->setup.self.world ? node->setup.size : RANK_NONE - 1);
}

static inline void node_wake_by(struct node *node, int64_t time)
{
    node->deadline = time < node->deadline ? time : node->deadline;
}

#define RETRY_PAUSE_FIRST (20 * MILLISECOND)
#define RETRY_PAUSE_DOUBLES_BELOW (250 * MILLISECOND)

/* The pause before the next retransmission, given the last one, or 0 for none. */
static inline int64_t pause_after(int64_t pause)
{
    if (pause == 0)
        return RETRY_PAUSE_FIRST;
    return pause < RETRY_PAUSE_DOUBLES_BELOW ? 2 * pause : pause;
}
