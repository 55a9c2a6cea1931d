/* The control plane of one process: a thread, with all signals blocked, that drives a node (node.h) and tells
 * this process who has terminated and what is revoked. It runs until the process exits.
 *
 * Call service_open, give the member to the other processes, then service_start. From then on any thread may
 * call anything, handlers too, and only service_flush_gossip blocks. Arguments are copied. In the child of a
 * fork, call nothing. */
#pragma once

#include "base/address_table.h"
#include "base/process_span.h"
#include "ft/service/udp.h"

/* They run on the service thread, one at a time and with no lock held. No heartbeat is answered meanwhile, so
 * they must be short. */
struct service_handlers {
    /* Once for each other process of this world and each partner, whoever found out. TERMINATION_SILENCE
     * comes only after the partition rule has let this side go on. Not called once this process is in a
     * termination's scope.
     */
    void (*terminated)(struct process_id process, enum termination_cause cause);
    /* Another process has announced a termination whose scope has this one. */
    void (*must_terminate)(const struct termination *termination, bool everyone);
    /* Another process has revoked the communicator, which this one may not have, or not yet. */
    void (*revoked)(uint64_t context);
    /* The others go on without this process. Never called once it is in the scope of a termination or has
     * passed the wait in MPI_Finalize. */
    void (*expelled)(enum termination_cause cause);
    /* The wait begun by service_finalize is over. */
    void (*finalized)(void);
    /* This process has won the claim that service_claim began. */
    void (*claim_won)(void);
    /* The process has called service_send_polling. */
    void (*polling)(struct process_id process, enum polling_step step);
    /* PARTITION_ANCHOR only: the process is silent; report it to mpiexec, which decides. */
    void (*accuse)(struct process_id process);
    /* This thread has not run for half the failure timeout, so this process may have been accused. */
    void (*resumed)(void);
    /* PARTITION_MAJORITY only: a process of this host is dumping core, for this signal or an unknown one (0).
     * If this returns, the process is reported as crashed. */
    void (*dumping_core)(struct process_id process, int signal);
};

struct service_setup {
    struct process_id self;
    struct world_key key;
    uint32_t size;
    /* They look up a rank of the world. The second also returns ranks around it that are on that host. */
    struct member (*member_of)(uint32_t rank);
    struct rank_span (*host_of)(uint32_t rank, uint64_t *host);
    int64_t failure_timeout; /* nanoseconds; NEVER for off */
    /* With PARTITION_MAJORITY no agent reports deaths, so the service watches this host's processes, and
     * kills those that are fenced. */
    enum partition_rule rule;
    struct service_handlers handlers;
};

/* Binds a UDP socket to the numeric address and describes this process. A process that `is_alone` in its
 * world may do so while no interface has the address. Returns 0 or an errno value. */
int service_open(const char *listen_address, uint64_t host, bool is_alone, struct member *self);
/* Returns 0 or an errno value. Silence counts from here, so start soon after the exchange of the table. */
int service_start(const struct service_setup *setup);

/* Announces that the processes in `scope` terminate: any number, of any connected worlds, in any order.
 * NULL stands for every connected process. */
void service_announce(const struct termination *termination, const struct process_span *scope, size_t count);
/* Tells the neighbours that this process is about to exit. With `wait`, returns when they have all that it
 * knows. That takes a round trip, or a quarter of a second if one does not answer. */
void service_flush_gossip(bool wait);
/* Whether the neighbors have acknowledged all that this process knows. */
bool service_gossip_is_flushed(void);
void service_revoke(uint64_t context);
/* The same, for a caller that will have the launcher tell this world. False, with nothing done, if only
 * gossip keeps the order of the news, or if a filter is to disturb it. */
bool service_revoke_without_gossip(uint64_t context);
/* A revocation that the launcher reports to all of this world. Only the service thread may call this. */
void service_report_revocation(uint64_t context, struct process_id author);
/* A termination that the launcher reports to everyone. */
void service_report(struct process_id process, enum termination_cause cause);
/* The data connection to the process has broken. Unless one of the two turns out to have terminated, exactly
 * one is expelled, and the other learns of its failure. */
void service_report_broken(struct process_id process);
/* One datagram, which may be lost. */
void service_send_polling(struct process_id process, enum polling_step step);

/* Enters the wait in MPI_Finalize and returns at once. The handler `finalized` follows when every process of
 * this world, or with `connected` of every world connected directly or not, has entered it or terminated. */
void service_finalize(bool connected);

/* As node_claim and node_claim_holder. */
void service_claim(uint64_t context, const struct process_span *members, size_t count);
struct process_id service_claim_holder(void);

/* A process of another world that shares a communicator with this one. It is `supervised` if the same mpiexec
 * started both. */
void service_connect(struct process_id partner, const struct world_key *key, const struct member *member,
                     bool supervised);
/* As node_history_position and node_skip_history. */
int64_t service_history_position(void);
void service_skip_history(uint64_t world, int64_t position);
/* As node_set_disconnecting. */
void service_set_disconnecting(uint64_t world, bool disconnecting);
void service_disconnect(struct process_id partner);

/* The filter is called on any thread with the service's lock held, so it may call nothing here. */
void service_set_filter(udp_filter *filter);
