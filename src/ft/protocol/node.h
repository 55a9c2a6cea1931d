/* One process's part in the control plane, as a state machine with no I/O and no clock: datagrams and the
 * time go in; datagrams, news and a deadline come out. The service thread drives it in a rank, and the
 * simulator drives thousands. spec/detection.md has the protocols.
 *
 * The caller owns the structure and embeds it. One thread at a time may call, and the driver's functions may
 * call nothing here. After each call, call node_tick no later than `deadline`. */
#pragma once

#include "base/clock.h"
#include "base/process_span.h"
#include "ft/protocol/datagram.h"
#include "ft/protocol/rank_set.h"

struct node;

struct node_driver {
    void (*send)(struct node *node, const struct datagram *datagram);
    /* Once for each rank of this world and each partner in another. */
    void (*terminated)(struct node *node, uint64_t world, struct rank_range ranks,
                       enum termination_cause cause);
    /* Another process has announced a termination whose scope has this one, and perhaps `everyone`. */
    void (*must_terminate)(struct node *node, const struct termination *termination, bool everyone);
    void (*revoked)(struct node *node, uint64_t context);
    void (*expelled)(struct node *node, enum termination_cause why);
    void (*finalized)(struct node *node);
    void (*accuse)(struct node *node, struct process_id process);
    void (*claim_won)(struct node *node);
    /* May be NULL. */
    void (*polling)(struct node *node, struct process_id process, enum polling_step step);
};

struct node_setup {
    struct process_id self;
    uint32_t size;
    int64_t timeout; /* NEVER for off */
    enum partition_rule rule;
    const struct node_driver *driver;
};

struct node {
    struct node_setup setup;
    int64_t deadline;
    /* The rest is the machine's. */
    int64_t now;
    struct process_id informant; /* whose datagram is being handled */
    struct membership
        *memberships; /* its own world's is the first; the others have partners of this process */
    struct membership *remembered; /* a table of the worlds with no partner, oldest first */
    bool membership_changed;
    struct process_id last_failed; /* of its own world, the last that it has learnt of; world 0 for none */
    bool is_terminating;           /* this process has terminated, or must: it only flushes what it knows */
    bool terminates_everyone;
    bool leaving; /* over, or past the wait in MPI_Finalize */

    /* gossip.c */
    struct gossip_entry *log;
    int64_t log_length, next_expiry;
    int64_t first_lasting; /* the number of the first fact that even a new world needs, or 0 */
    int64_t
        forwarded_length; /* so many of the first facts are revocations that the launcher tells this world */
    struct gossip_peer *edges;

    /* quorum.c */
    uint32_t voted_for;
    int64_t voted_until, deferring_until;

    /* finalize_barrier.c */
    enum { FINALIZE_BARRIER_NONE, FINALIZE_BARRIER_WAITING, FINALIZE_BARRIER_PASSED } finalize_barrier;
    bool waits_for_connected, is_counted;
    uint32_t parent;
    struct rank_set ready;
    int64_t ready_at, ready_pause;

    /* broken_connection.c */
    struct broken_connection *broken_connections;

    /* claim.c */
    struct claim_record *claim_records; /* a table by context */
    struct claim *claim;                /* its own, or NULL */
};

void node_create(struct node *node, const struct node_setup *setup, int64_t now);
void node_destroy(struct node *node);

/* The datagram is authentic and addressed to this process. One that is malformed is ignored. */
void node_receive(struct node *node, const struct datagram *datagram, size_t bytes, int64_t now);
void node_tick(struct node *node, int64_t now);

/* A process is gone, as the kernel or the launcher says. With `spread`, the others must learn it from here.
 */
void node_report(struct node *node, struct process_id process, enum termination_cause cause, bool spread,
                 int64_t now);
void node_report_broken(struct node *node, struct process_id process, int64_t now);
void node_send_polling(struct node *node, struct process_id process, enum polling_step step, int64_t now);
/* The scope is in any order. NULL stands for every connected process. */
void node_announce(struct node *node, const struct termination *termination, const struct process_span *scope,
                   size_t count, int64_t now);
void node_revoke(struct node *node, uint64_t context, int64_t now);
/* Whether the launcher may tell this world of a revocation: it would overtake no fact that is gossiped. */
bool node_may_forward_revocation(const struct node *node);
/* The launcher tells all of this world that `author`, which may be this process, has revoked the context. So
 * it is gossiped only to other worlds, or ahead of a later fact. */
void node_report_revocation(struct node *node, uint64_t context, struct process_id author, int64_t now);
void node_finalize(struct node *node, bool connected, int64_t now);
/* Competes for the claim of a communicator, at most once in a node's life. The members, in any order, are
 * this process, others of its world and partners. The driver's claim_won follows if it wins. */
void node_claim(struct node *node, uint64_t context, const struct process_span *members, size_t count,
                int64_t now);
/* The other process that holds that claim; world 0 while none is known. */
struct process_id node_claim_holder(const struct node *node);

/* Partners in other worlds. The failures of a `supervised` one are for the launcher to declare. */
void node_connect(struct node *node, struct process_id partner, bool supervised, int64_t now);
/* A world that is spawned now has no use for the revocations and deaths of the past, and sending them would
 * make each spawn cost more than the last. Take the position before the spawn begins, and pass it to
 * node_skip_history once the world is connected. */
int64_t node_history_position(const struct node *node);
void node_skip_history(struct node *node, uint64_t world, int64_t position);
/* The partners in a world that is disconnecting are still watched. But whatever terminates them no longer
 * terminates this process: they have merely left. */
void node_set_disconnecting(struct node *node, uint64_t world, bool disconnecting);
void node_disconnect(struct node *node, struct process_id partner, int64_t now);

/* This process is about to exit. `extra_peer` (NULL for none) is to get its news too. */
void node_leave(struct node *node, const struct process_id *extra_peer, int64_t now);
/* Whether the neighbors have all that it knows. */
bool node_gossip_is_flushed(const struct node *node);
/* How long a process that is about to exit waits for that. */
#define GOSSIP_FLUSH_LIMIT (250 * MILLISECOND)

/* TERMINATION_NONE while it is live. The first cause that the node learns stands. */
enum termination_cause node_termination_of(const struct node *node, struct process_id process);
/* True while it may be on the losing side of a partition, and so must report no death. */
bool node_may_lack_quorum(const struct node *node);

/* A node that asks a whole world sends so many datagrams a millisecond, so that the answers do not overflow
 * its socket. */
enum { NODE_BURST = 256 };

/* How long that takes. It is 4 s for a million ranks, so no time limit of such a round may leave it out. */
static inline int64_t node_sweep_time(uint32_t size)
{
    return (size - 1) / NODE_BURST * MILLISECOND;
}
