/* The state of mpiexec's policy: the job's hosts, its worlds and their ranks, and the driver through which
 * every output leaves. policy.h has the inputs. Outside this folder the structures are only read. */
#pragma once

#include "base/blocked_report.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/settings.h"
#include "launcher/common/agent_protocol.h"
#include "launcher/common/host_list.h"
#include "launcher/common/text.h"
#include "launcher/policy/placement.h"
#include "launcher/policy/report_collection.h"
#include "launcher/policy/verdict.h"

#include <uthash.h>

/* A host only moves down this list. */
enum host_state {
    HOST_STARTING,  /* its agent has not connected yet */
    HOST_CONNECTED, /* its agent has not answered AGENT_SETUP yet */
    HOST_READY,
    HOST_FINISHED,
    HOST_LOST,
};

struct host {
    uint32_t index;
    struct host_entry *entry; /* its name and slots */
    enum host_state state;
    int64_t last_ack_time;
    uint32_t last_acked_ping; /* its `number` */
    int64_t
        last_heard_time; /* in the tree, where an acknowledgement may queue behind other hosts' messages */
    bool is_accused;     /* one of its ranks is, and the host has acknowledged no ping since */
    unsigned core_dumps; /* that are being written there */
    bool is_inspecting;  /* its agent has yet to send AGENT_INSPECTION_OVER */
    unsigned signal_counts[NSIG]; /* of its agent, as in struct signal_counts */
    bool is_being_cleared;        /* its agent has yet to send AGENT_ATTEMPT_CLEARED */
    bool holds_output;            /* as its agent has last said in AGENT_OUTPUT_HELD */
    /* added_hosts.c, for a host that a spawn has added. */
    unsigned promised_slots; /* which it gets when it is ready; 0 from then on */
    char *start_failure;     /* why it never became ready, or NULL */
    /* spare_hosts.c, for a host that is lost. */
    struct host *successor; /* the spare that has taken over, or NULL */
    bool are_ranks_shared;  /* among the other hosts, for lack of a spare */
};

/* rank_state.c has the transitions. */
enum rank_state {
    RANK_STARTED, /* it has not called MPI_Init, and may not be an MPI program at all */
    RANK_INITIALIZED,
    RANK_FINALIZING, /* it has finalized, but has not passed the finalize barrier */
    RANK_FINALIZED,
    /* It exited before any rank of its world had initialized. That is a failure only if one does so later. */
    RANK_EXITED_BEFORE_INIT,
    RANK_GONE,
    RANK_STATE_COUNT,
};

/* How far mpiexec can rely on a rank's blocked report. */
enum blocked_state {
    BLOCKED_NOT, /* there is none */
    BLOCKED_REPORTED,
    BLOCKED_ASKED,     /* whether it still holds */
    BLOCKED_CONFIRMED, /* in the latest round */
};

struct rank_deadlock {
    enum blocked_state state;
    struct blocked_report *report;
    /* The results of the last reduction in wait_graph.c. */
    bool is_stuck;      /* none of its waits can end */
    bool is_silent;     /* nor can its library go on with a collective */
    bool is_deadlocked; /* a verdict has said so */
};

struct deadlock_round {
    bool is_open;
    int32_t number;
    uint64_t unanswered_count;
    /* The job's, when it began. */
    uint64_t live_count;
    unsigned world_count;
};

/* A rank as the user is told of it. Unlike an id it has a meaning when its world is forgotten. */
struct rank_number {
    unsigned world_number;
    uint32_t rank;
};

struct rank {
    struct process_id id;
    struct world *world;
    struct host *host;
    struct rank *next_on_host; /* of the same world */
    int pid;
    enum rank_state state;
    /* The quit, abort or fatal error that it has announced, or TERMINATION_NONE. This is no state of its own,
     * since it can come in any: PMIx_Abort needs no MPI_Init, and an exit handler may finalize after it. */
    enum termination_cause leaving_cause;
    bool is_being_fenced; /* its agent has been sent AGENT_FENCE, and has not refused */
    /* What the other ranks are told of its termination. */
    enum termination_cause cause;
    int status;
    struct rank_deadlock deadlock;
    char *explanation;      /* its last LINK_EXPLAIN, or NULL */
    unsigned program_index; /* of its latest MPI program, from 0 */
    struct rank_report report;
    struct rank_number original; /* of a replacement: the first in the line of those that it replaces */

    /* vote.c */
    enum { BALLOT_OPEN, BALLOT_CAST, BALLOT_ABSTAINED } ballot;
};

enum world_state {
    WORLD_SPAWNING, /* its parent waits for the answer to LINK_SPAWN */
    WORLD_RUNNING,
    WORLD_MISSED_PARENT, /* one of its ranks could not connect to the parent, which is not known to be gone */
    WORLD_SPAWN_FAILED,  /* it is being killed, and nothing that it does counts for the verdict */
};

/* Whether a world has been ordered to terminate, which can happen in any state. */
enum world_termination {
    WORLD_NOT_TERMINATING,
    WORLD_TERMINATING, /* apart from the first world, which goes on */
    WORLD_TERMINATING_WITH_JOB,
};

struct world {
    uint64_t id;
    unsigned number; /* 0 for the first of each attempt, and else the same as `serial` */
    unsigned serial; /* counts all the worlds of the job, from 0; for the event log */
    uint32_t size;
    uint32_t live_count;
    struct rank *ranks;
    struct rank **first_by_host; /* for world_first_on_host */
    uint32_t known_host_count;   /* the job's, when the world was launched */
    uint32_t used_host_count;
    enum world_state state;
    bool uses_mpi; /* it was spawned, or one of its ranks has initialized */

    /* rank_termination.c */
    enum world_termination termination;
    struct link_message termination_order; /* the first one, if it is terminating */
    bool has_root_cause;                   /* the origin of its termination has been judged */
    bool has_start_failure;
    int first_early_exit_status; /* other than 0, of a rank in RANK_EXITED_BEFORE_INIT */

    /* spawn.c */
    struct process_id parent; /* the rank that spawned it; world 0 for the first world */
    int spawn_number;         /* of the parent's request */
    struct launch_plan plan;  /* empty for the first world, whose plan is in the job's setup */
    bool is_replacement;      /* replacement.c */

    /* vote.c */
    struct link_vote vote_result;
    bool has_vote_result;
    uint32_t closed_ballot_count;

    /* address_exchange.c. The two tables are by rank, and NULL once the exchange is complete. */
    struct link_process_address *addresses;
    bool *has_address;
    uint32_t missing_address_count;

    unsigned program_index; /* successive_programs.c: the highest of its ranks' */

    /* pmix_fence.c */
    struct byte_buffer pmix_fence_data;
    unsigned pmix_fence_host_count; /* that have entered */

    bool is_marked; /* by connected_worlds_mark */
    UT_hash_handle hh;
};

/* A job only moves down this list. */
enum job_stage {
    JOB_STARTING_AGENTS,
    JOB_RUNNING,
    JOB_FINISHING, /* no rank is left, and the agents clean up */
    JOB_OVER,      /* the verdict has been given */
};

/* How far a time limit or a signal has got in terminating the job. What follows from it is no failure. */
enum job_cancel_state {
    CANCEL_NONE,
    CANCEL_COLLECTING_WAIT_REPORTS,
    CANCEL_IN_GRACE,
    CANCEL_KILLED,
};

enum restart_stage {
    RESTART_NONE,
    RESTART_TERMINATING, /* ranks of the failed attempt are left */
    RESTART_CLEARING,    /* other processes of it may be */
};

struct job_restart {
    enum restart_stage stage;
    unsigned count;
    unsigned count_since_checkpoint;
    bool has_checkpoint;                /* the job has saved one, which may have been lost since */
    char cause[MAX_PRINTED_LINE_BYTES]; /* the line for the failure that the last restart is for */
    bool has_quit;                      /* some rank has, so there is no further attempt */
    uint64_t fired_faults;              /* a bit for each injected fault */
};

/* policy.c has the handler of each. */
enum job_timer {
    TIMER_LAUNCH,
    TIMER_TIME_LIMIT,
    TIMER_RANK_REPORTS,
    TIMER_CANCEL_STEP,
    TIMER_HOST_PING,
    TIMER_HOST_LEASE,
    TIMER_DEADLOCK,
    JOB_TIMER_COUNT,
};

/* For the event log. */
struct job_event {
    enum {
        JOB_EVENT_START,
        JOB_EVENT_REPLACE,
        JOB_EVENT_EXIT,
        JOB_EVENT_ACCUSE,
        JOB_EVENT_HOST_LOST,
        JOB_EVENT_SIGNAL,
        JOB_EVENT_SPAWN,
        JOB_EVENT_STUCK,
        JOB_EVENT_RESTART
    } kind;
    const struct rank *rank;     /* NULL for an event that is no rank's */
    const struct host *host;     /* JOB_EVENT_HOST_LOST, and a JOB_EVENT_SIGNAL that an agent got */
    const struct rank *accused;  /* JOB_EVENT_ACCUSE */
    const struct rank *replaced; /* JOB_EVENT_REPLACE */
    struct exit_report exit;     /* JOB_EVENT_EXIT */
    bool is_orderly;             /* JOB_EVENT_EXIT */
    int signal;                  /* JOB_EVENT_SIGNAL */
    const char *action;          /* JOB_EVENT_SIGNAL */
    const char *cause;           /* JOB_EVENT_RESTART, JOB_EVENT_STUCK */
    const struct world *world;   /* JOB_EVENT_SPAWN */
    const char *state;           /* JOB_EVENT_STUCK: the lines of the rank's report */
};

struct job;

/* These may read the job, but may not call the policy. What they are given lasts only for the call. */
struct job_driver {
    /* Never for a host that is lost, or whose agent has not connected. */
    void (*send)(struct job *job, const struct host *host, struct agent_message message, const void *payload,
                 size_t bytes);
    /* Has the effect of `send` for each of the other hosts. If it is NULL, `send` is called so. */
    void (*broadcast)(struct job *job, struct agent_message message, const void *payload, size_t bytes);
    /* The host that relays for this one, or NULL if none does. The function may be NULL too. */
    const struct host *(*relay_of)(const struct job *job, const struct host *host);
    /* Starts the agent of a host that a spawn has added to the end of the list. Returns NULL, or what follows
     * "host NAME" in a line that says why not, which the caller frees. */
    char *(*add_host)(struct job *job, const struct host *host);
    /* Closes the connection to the agent. Nothing more may be delivered from it. It may call
     * policy_on_route_changed. */
    void (*drop_host)(struct job *job, const struct host *host);
    void (*print)(struct job *job, const char *line);
    void (*log)(struct job *job, const struct job_event *event);
    /* For the ids and the secret keys of worlds. */
    void (*random_bytes)(struct job *job, void *bytes, size_t count);
    /* The agents have been told to start the first world of an attempt. */
    void (*launched)(struct job *job);
    /* They are about to be told so again. Only under --on-failure restart. */
    void (*restarting)(struct job *job);
    /* Once. The line is NULL if there is nothing to report. */
    void (*verdict)(struct job *job, int status, const char *line);
    /* After the verdict: mpiexec is to exit soon, even if agents or its output's reader are stuck. */
    void (*stop_waiting)(struct job *job);
};

/* What it points to is the caller's, and must outlast the job. Durations are as in struct settings. */
struct job_setup {
    struct host_list *hosts; /* the policy keeps its counts of slots up to date, and appends to it */
    const struct launch_plan *plan;
    struct rank_mapping mapping;
    unsigned universe_size;
    enum failure_policy on_failure;
    unsigned max_restarts;
    enum deadlock_policy on_deadlock;
    bool buffers_no_send; /* --check */
    int64_t failure_timeout;
    int64_t launch_timeout;
    int64_t time_limit;
    int64_t grace;
    sigset_t warn_signals;
    /* As the user wrote them, for messages. */
    const char *failure_timeout_text;
    const char *quit_grace_text;
    const struct job_driver *driver;
};

/* By signal: how often it has come lately. */
struct signal_counts {
    unsigned sent[NSIG]; /* the most that any receiver has got */
    unsigned at_front_end[NSIG];
    unsigned at_step[NSIG];
    int64_t valid_until[NSIG];
};

struct job {
    struct job_setup setup;
    int64_t now;                     /* of the input that is being handled */
    int64_t timers[JOB_TIMER_COUNT]; /* when each is due, or NEVER */
    enum job_stage stage;
    uint32_t host_count;
    struct host *hosts;          /* in the order of the list */
    uint32_t first_awaited_host; /* job_stages.c: those before it have got through this stage */
    struct world *worlds;        /* a table by id, oldest first */
    unsigned world_count;        /* of all that were ever launched */
    uint64_t live_count;         /* ranks of all worlds that are not gone */
    struct verdict verdict;

    /* job_cancel.c */
    enum job_cancel_state cancel_state;
    bool are_core_dumps_killed;

    uint32_t ping_count;              /* host_monitor.c */
    struct job_restart restart;       /* restart.c */
    struct report_collection reports; /* rank_reports.c */
    /* signal_forwarding.c */
    struct signal_counts signals;
    int warning_signal;              /* the last one, or 0 */
    bool is_canceled_from_elsewhere; /* by a signal that mpiexec itself has yet to get */

    struct deadlock_round deadlock_round; /* deadlock_detector.c */
    struct world_connection *connections; /* connected_worlds.c */
    struct published_name *names;         /* name_service.c */
    struct waiting_spawn *waiting_spawns; /* spawn.c */
    unsigned spawned_world_count;         /* in this attempt; spawn.c */
    unsigned added_host_count;            /* added_hosts.c */
    bool has_warned_of_singleton;         /* successive_programs.c */
    bool is_outside_parent_gone;          /* spawn.c */
};

/* These return NULL for what the job does not have, or has forgotten. */
struct world *job_find_world(const struct job *job, uint64_t id);
struct rank *job_find_rank(const struct job *job, struct process_id id);
/* Also NULL for a rank of another host: an agent speaks only for its own. */
struct rank *job_find_rank_on_host(const struct job *job, uint32_t host, struct process_id id);

/* `placement` has the index of each rank's host. */
struct world *job_add_world(struct job *job, const uint32_t *placement, uint32_t size);
void job_remove_world(struct job *job, struct world *world);

/* Whether a rank, which may count as gone, is still writing a core file on a host that is not lost. */
bool job_is_dumping_core(const struct job *job);

static inline bool job_is_canceled(const struct job *job)
{
    return job->cancel_state != CANCEL_NONE;
}

/* The lowest of the world's ranks there, or NULL. */
static inline struct rank *world_first_on_host(const struct world *world, const struct host *host)
{
    return host->index < world->known_host_count ? world->first_by_host[host->index] : NULL;
}

static inline bool world_is_terminating(const struct world *world)
{
    return world->termination != WORLD_NOT_TERMINATING;
}

/* Replaces the timer's earlier setting. A delay of NEVER stops it. */
void job_set_timer(struct job *job, enum job_timer timer, int64_t delay);

void job_send_to_host(struct job *job, const struct host *host, struct agent_message message,
                      const void *payload, size_t bytes);
void job_send_to_all_hosts(struct job *job, struct agent_message message, const void *payload, size_t bytes);
void job_send_to_rank(struct job *job, const struct rank *rank, struct link_message message,
                      const void *payload, size_t bytes);
/* Tells the recipient, which may be every_rank_of a world, that the rank is gone. */
void job_announce_termination(struct job *job, const struct rank *gone, struct process_id recipient);
PRINTF_LIKE(2) void job_print(struct job *job, const char *format, ...);
void job_log(struct job *job, struct job_event event);
/* verdict_note, which also prints the line if it is not to wait for the verdict. The rank may be NULL. */
void job_note_outcome(struct job *job, enum outcome_kind kind, int status, const struct rank *rank,
                      const char *line);

/* "rank 3 (host a, pid 17)" */
struct rank_description {
    char text[LINK_HOST_BYTES + 128];
};
struct rank_description rank_describe(const struct rank *rank);
