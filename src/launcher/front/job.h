/* What the front end knows of the job: its hosts, its worlds and their ranks. Only the main thread uses it.
 */
#pragma once

#include "launcher/common/wire.h"
#include "launcher/front/hosts.h"

#include <uthash.h>

enum host_state { HOST_SUMMONED, HOST_CONNECTED, HOST_READY, HOST_FINISHED, HOST_LOST };

struct host {
    uint32_t index;
    const char *name;
    enum host_state state;
    bool is_remote;
    struct wire wire;
    pid_t pid; /* of the agent, or of the command that starts it; 0 once that has exited */
    ev_child exit_watcher;
    struct summons summons;
    int64_t heard;
    unsigned core_dumps; /* that are being written there */
    bool is_accused;     /* one of its ranks is, and the host has said nothing since */
};

struct rank {
    struct process_id id;
    struct world *world;
    struct host *host;
    int pid;
    bool has_greeted, has_card, is_finalized, has_waited, is_condemned, is_gone;
    bool is_leaving, is_pardoned; /* pardoned: it exited before anyone had initialized */
    enum termination_cause cause; /* of its leaving, or its death */
    int status;
    char *explanation, *whereabouts;
};

struct world {
    uint64_t id;
    unsigned number; /* 0 for the first */
    uint32_t size, live, awaited_cards;
    struct rank *ranks;
    struct link_card *cards; /* NULL once they are dealt */
    bool is_mpi, has_unstarted_rank;
    bool is_ending, is_ended_with_job;
    struct link_message ending; /* the first LINK_END, if it is ending */
    bool has_cause;             /* the origin of its ending has been judged */
    bool is_stillborn;          /* its spawn has failed, so nothing that it does counts */
    int first_pardoned_status;
    struct process_id spawner; /* world 0 when nobody waits for it */
    int spawn_number;
    struct process_id parent; /* the rank that spawned it; world 0 for the first world */
    bool has_missed_parent;   /* one of its ranks has sent LINK_NO_PARENT */
    struct bytes fence_data;
    unsigned fence_count;
    bool is_marked;
    UT_hash_handle hh;
};

struct job {
    uint64_t id;
    int64_t epoch;
    struct host_list list;
    struct host *hosts; /* in the order of the list */
    struct world *worlds;
    unsigned world_count, universe_size;
    uint64_t live;
    bool is_cut_short; /* by a timeout or a signal: what follows from that is no failure */
};
extern struct job job;

struct world *job_find_world(uint64_t id);
struct rank *job_find_rank(struct process_id id);
/* Places the plan and has the agents start it. Returns NULL with the reason in `problem`, which the caller
 * frees. */
struct world *job_launch(const struct plan *plan, struct mapping mapping, char **problem);
/* Frees a world whose ranks are all gone. */
void job_forget_world(struct world *world);

/* Whether a rank, which may count as gone, is still writing a core file on a host that is not lost. */
bool job_is_dumping_core(void);

void job_tell_hosts(struct wire_message message, const void *payload, size_t bytes);
void job_tell_rank(const struct rank *rank, struct link_message message, const void *payload, size_t bytes);

static inline struct process_id every_rank_of(uint64_t world)
{
    return (struct process_id){world, EVERY_RANK};
}

/* "rank 3 (host a, pid 17)". The text lasts until the next call. */
const char *job_describe(const struct rank *rank);
