/* The control plane of one process: a thread, with all signals blocked, that exchanges authenticated
 * datagrams with the other processes and tells this one who has ended and what is revoked. docs/detector.md
 * has the rules.
 *
 * Call service_open, give the member to the other processes, then service_start. From then until service_stop
 * any thread may call anything, handlers too, and only service_hand_on and service_stop block. Arguments are
 * copied unless a comment says otherwise. In the child of a fork, call nothing. */
#pragma once

#include "ft/news.h"

#include <stddef.h>

/* They run on the service thread, one at a time and with no lock held. No heartbeat is answered meanwhile, so
 * they must be short. Any may be NULL. */
struct service_handlers {
    /* Once for each other process of this world or of a connected one, whoever found out, service_report
     * included. FATE_SILENT comes only after the partition rule has let this side go on. FATE_LEFT follows
     * the ending that caused it. Not called for an ending of everyone, nor when this world passes
     * MPI_Finalize. */
    void (*ended)(struct process_id process, enum fate fate);
    /* Another process has announced an ending. With `in_scope`, call service_hand_on and end the process; no
     * further news follows. Without, it may be repeated for one ending. */
    void (*ending)(const struct ending_news *ending, bool in_scope);
    /* Another process has revoked the communicator, which this one may not have, or not yet. Rarely repeated.
     */
    void (*revoked)(uint64_t context);
    /* Call service_hand_on and end the process as a failed one. Never called once it is in the scope of an
     * ending or has passed the wait in MPI_Finalize. */
    void (*expelled)(enum expulsion why);
    /* The wait begun by service_finalize is over. */
    void (*finalized)(void);
    /* PARTITION_ANCHOR only: this rank of this world is silent; tell mpiexec. Unless it has declared the
     * accuser failed, mpiexec kills the rank and has every process call service_report with FATE_SILENT. It
     * takes accusations in the order sent, so of two sides that both reach it only one goes on. */
    void (*accuse)(uint32_t rank);
};

struct service_setup {
    struct process_id self;
    struct world_key key;
    uint32_t size;
    const struct member *members; /* by rank */
    int64_t failure_timeout;      /* nanoseconds; NEVER for off */
    enum partition_rule rule;
    uint64_t anchor_host; /* PARTITION_ANCHOR: mpiexec's host, as in struct member */
    bool watch_pids;      /* no agent reports deaths: watch this host's processes, and kill the fenced ones */
    struct service_handlers handlers;
};

/* Binds a UDP socket to the numeric IP address (NULL: loopback) and describes this process. Datagrams wait
 * there until the start. Returns 0 or an errno value. A process that listens on loopback may call it again,
 * even after the start, to listen on one other address too; `self` then describes it for worlds on other
 * hosts. */
int service_open(const char *listen_address, uint64_t host, struct member *self);
/* Starts the thread. Returns 0 or an errno value. Members need not start together, but silence counts from
 * here, so start soon after the exchange that gave the table. */
int service_start(const struct service_setup *setup);
/* Hands on, joins the thread and frees everything. Not for handlers. A process that is about to exit needs
 * only service_hand_on. */
void service_stop(void);

/* Announces that the processes in `scope` end: any number, of any connected worlds, in any order, usually
 * with this one among them. The scope is ignored if ending->everyone. The handler `ending` is not called
 * here. */
void service_announce(const struct ending_news *ending, const struct process_id *scope, size_t count);
/* Returns when the neighbours have all that this process knows of endings and of MPI_Finalize, so that it may
 * exit. That takes a round trip, or at most a quarter of a second if one does not answer. Handlers may call
 * it. */
void service_hand_on(void);
/* Tells every connected process. The handler `revoked` is not called here. */
void service_revoke(uint64_t context);
/* A fate that the launcher is telling to everyone, so it spreads only lazily. Unknown worlds are ignored. */
void service_report(struct process_id process, enum fate fate);
/* The data connection to the process has broken. Unless one of the two turns out to have ended, exactly one
 * is expelled, and the other hears of its failure. */
void service_report_broken(struct process_id process);
/* PARTITION_ANCHOR: mpiexec's host has been out of reach for the failure timeout. This process is expelled.
 */
void service_report_anchor_lost(void);

/* Enters the wait in MPI_Finalize and returns at once. The handler `finalized` follows when every process of
 * this world, or with `connected` of every world connected directly or not, has entered it or ended. */
void service_finalize(bool connected);

/* Other worlds. Every process that shares a communicator with members of another world connects to that
 * world, with the table of all its members. Calls are counted: the last disconnect forgets the world. */
void service_connect(uint64_t world, const struct world_key *key, const struct member *members,
                     uint32_t size);
void service_disconnect(uint64_t world);

/* A descriptor to watch for input, a timer, or both, served on the service thread. The caller owns it, zeroes
 * the rest, and keeps it in place while it is watched or set. These calls work from service_open on. */
struct service_task {
    void (*run)(struct service_task *task);
    int descriptor;
    int64_t deadline;
    struct service_task *next;
};
/* Runs the task whenever the descriptor is readable or closed. Unwatch before closing it; from another
 * thread, one more run may be under way. */
void service_watch(struct service_task *task, int descriptor);
void service_unwatch(struct service_task *task);
/* Runs the task once when clock_now() reaches the deadline (0: at once). It replaces an earlier deadline, and
 * NEVER cancels. */
void service_schedule(struct service_task *task, int64_t deadline);

/* For fault injection. Returns how long to delay a datagram to or from the peer: 0 for not at all, NEVER to
 * drop it. It is called on any thread with the service's lock held, so it may call nothing here. */
typedef int64_t service_filter(struct process_id peer, bool outgoing);
void service_set_filter(service_filter *filter);
