/* What the parts of the agent share. Only its main thread uses this. */
#pragma once

#include "base/compiler.h"
#include "base/settings.h"
#include "launcher/common/launch_plan.h"
#include "launcher/common/message_stream.h"

#include <signal.h>

struct local_world {
    uint64_t id;
    struct world_setup setup;
    uint32_t *hosts;     /* by rank */
    uint32_t local_size; /* how many of them are on this host */
    int references;
    char pmix_name[64];
    struct local_world *next;
};

/* A message for which the link had no room yet. */
struct link_packet {
    struct link_packet *prev, *next;
    struct link_message message;
    size_t bytes;
    int descriptor; /* that goes with it, or -1 */
    bool owns_descriptor;
    char payload[];
};

/* A local rank only moves down this list, except that a new session or program takes it back from
 * LOCAL_RANK_FINALIZED.
 */
enum local_rank_state {
    LOCAL_RANK_STARTED,      /* it has not connected, and may not be an MPI program at all */
    LOCAL_RANK_INITIALIZING, /* it waits for the addresses, and can be sent nothing else */
    LOCAL_RANK_INITIALIZED,
    LOCAL_RANK_FINALIZED,
};

struct rank_place {
    uint32_t index; /* in the host's layout of CPUs */
    bool is_bound;
};

/* One rank of this host. `pid` is the child that was started, and `mpi_pid` the process that connected, which
 * differs where a wrapper stands between. */
struct local_rank {
    struct process_id id;
    struct local_world *world;
    uint32_t appnum;
    struct rank_place place;
    pid_t pid, mpi_pid;
    uint8_t token[LINK_TOKEN_BYTES];
    ev_child exit_watcher;
    ev_io mpi_watcher, link_reader, link_writer;
    ev_timer deadline;
    struct rank_output *streams[2];
    struct link_packet *unsent;
    enum local_rank_state state;
    unsigned program_count; /* that have been welcomed */
    bool is_pmix_client;    /* it has no link, and is between PMIx_Init and PMIx_Finalize */
    bool is_linked;         /* the link is open */
    /* Either or both can come in any state. */
    bool is_leaving; /* it has announced that it terminates */
    bool is_ordered_to_terminate;
    /* What to report in place of its status or signal, since the agent has had a part in the exit or knows
     * more. */
    enum termination_cause cause;
    int core_dump_signal;
    int wrapper_signal; /* of which the wrapper has died, while the MPI process runs on */
    bool was_debugged;  /* at the last check */
    int64_t fence_refused_until;
    /* stop_detection.c */
    unsigned checks_while_stopped;
    uint64_t switches_when_stopped;
    struct local_rank *prev, *next;
};

static inline pid_t child_program_pid(const struct local_rank *child)
{
    return child->mpi_pid ? child->mpi_pid : child->pid;
}

/* For the user's eyes. A deterministic run shows none, since it differs from run to run. */
static inline pid_t shown_pid(pid_t pid)
{
    return settings.deterministic ? 0 : pid;
}

struct agent {
    struct message_stream front_end; /* unless it is in the tree of agents */
    bool is_in_tree;
    bool has_lost_front_end;
    bool has_finished; /* it only relays */
    struct host_setup setup;
    uint64_t host;
    int64_t epoch;
    unsigned restart_count;
    uint64_t attempt_id; /* what the ranks and the clean-up journal take for the job's id */
    struct local_world *worlds;
    struct local_rank *children;
    sigset_t job_signals;             /* all that the job has got so far */
    void (*on_last_child_gone)(void); /* called when the last child has gone */
};
extern struct agent agent;

void agent_send(struct agent_message message, const void *payload, size_t bytes);
