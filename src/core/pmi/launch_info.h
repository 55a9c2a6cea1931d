/* What the launcher has told this process about itself and its job. pmi_connect fills it in once, before
 * other threads start, and from then on any thread may read it. Until then it is all zeros. */
#pragma once

#include "base/lineage.h"
#include "base/listen_address.h"
#include "base/process_id.h"

#include <stdbool.h>
#include <sys/types.h>

enum { LAUNCH_HOST_NAME_BYTES = 256, LAUNCH_NO_APPNUM = -1 };

struct launch_info {
    struct process_id self;
    struct world_key key;
    uint64_t job;        /* equal for all the worlds of one launcher; each restart adds 1 */
    uint64_t host;       /* equal for processes that can share memory; never 0 */
    uint32_t host_index; /* in mpiexec's list */
    uint32_t size;       /* of the world */
    uint32_t local_size; /* ranks of the world on this machine */
    uint32_t universe_size;
    int appnum;           /* MPI_APPNUM, or LAUNCH_NO_APPNUM */
    bool may_span_hosts;  /* now or after a spawn, so the job needs a network */
    bool may_be_bound;    /* so its affinity mask may be its own share of the processors, not the job's */
    bool agent_has_world; /* one agent of mpiexec has all its ranks, and so takes pmi_forward_revocation */
    bool prefixes_rank;   /* a line that the library prints must name the rank, since nothing else will */
    bool
        is_run_by_a_rank; /* as by system(). It has inherited that rank's settings, but is a job of its own */
    bool is_replacement;  /* MPIX_Comm_replace has asked for this world */
    const char *parent_port; /* where the processes that spawned this world wait for it; else NULL */
    uint32_t restart_count;  /* before this attempt */
    uint64_t fired_faults;   /* a bit for each injected fault that had fired when the world was launched */
    bool had_checkpoint;     /* the job had saved one by then */
    pid_t launcher_pid;      /* of the launcher's process on this host; 0 if it is not known */
    int64_t epoch;           /* clock_now() on this host when the job started */
    char host_name[LAUNCH_HOST_NAME_BYTES];
    char listen_address[ADDRESS_TEXT_BYTES]; /* numeric */
};

extern const struct launch_info *const launch_info;

/* The same record, for pmi_connect alone. */
struct launch_info *launch_info_for_writing(void);

/* False if the process is no part of the job that was started: a rank has run it, or it was spawned without
 * mpiexec. */
bool launch_info_find_lineage(struct lineage *lineage);

/* Random bytes, which one rank draws for all under a launcher that gives a job no id and no key. */
struct world_secret {
    uint64_t world;
    struct world_key key;
};

void launch_info_take_secret(struct launch_info *info, const struct world_secret *secret);
