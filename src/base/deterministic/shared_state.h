/* What the processes of a deterministic run share: the virtual time, the table of their threads, and memory
 * for the messages between them. It is a System V segment that is removed as soon as it is made, so it needs
 * no descriptor and leaves no litter.
 *
 * Only the thread that has the turn (turn.h) may touch it, except for the fields that are atomic. */
#pragma once

#include "base/clock.h"
#include "base/process_id.h"

#include <limits.h>
#include <stdatomic.h>
#include <stddef.h>
#include <sys/types.h>

/* In a rank: the segment's id, a colon, and the index of the rank's scheduled_process. */
#define SHARED_STATE_VARIABLE "EXEUNT_TURN_TABLE"

/* Not 0, which often stands for "never yet". */
#define VIRTUAL_START_TIME (1000 * SECOND)

enum {
    SCHEDULED_PROCESS_LIMIT = 16384, /* that a job starts in all */
    SCHEDULED_THREAD_LIMIT = 16,     /* of one process at a time */
    CHECK_LIMIT = 4096,
    NOTICE_LIMIT = 16,
    NOTICE_BYTES = 400,
    SHARED_SIZE_CLASSES = 32,
};

enum { TURN_REVOKED = -1 };

/* An address within the segment, which each process maps elsewhere. 0 is none. */
typedef uint32_t shared_offset;

enum mailbox_kind { MAILBOX_HOST_FRAMES, MAILBOX_NETWORK_FRAMES, MAILBOX_DATAGRAMS, MAILBOX_KIND_COUNT };
enum delay_kind { DELAY_CALL, DELAY_MESSAGE, DELAY_DATAGRAM, DELAY_NEWS, DELAY_KIND_COUNT };

/* What may end a thread's wait before its time. A mailbox adds the bit WAKE_ON_MAIL << its kind. */
enum wake_reason {
    WAKE_ON_DESCRIPTOR = 1, /* one of the process's may have become ready */
    WAKE_ON_SIBLING = 2,    /* another thread of the process has run */
    WAKE_ON_ANYONE = 4,     /* any other thread has run */
    WAKE_ON_SIGNAL = 8,
    WAKE_ON_MAIL = 16,
};

struct scheduled_thread {
    int64_t due;              /* when it is to run again */
    _Atomic uint32_t wakeups; /* a futex */
    uint8_t wake_reasons;
    bool is_used;
};

struct shared_mailbox {
    shared_offset first, last; /* soonest first */
    bool is_signalled;
};

/* One of mpiexec's processes, or a rank together with its wrappers. Thread 0 is the main thread. */
struct scheduled_process {
    _Atomic pid_t pid;         /* that was forked; 0 before that, and once it has exited */
    _Atomic pid_t program_pid; /* that has loaded the library, and is often the same; else 0 */
    uint32_t program_count;    /* that have done so */
    uint32_t parent;
    /* The application's thread that is in MPI or asleep, 0 if none is, or TURN_REVOKED. */
    _Atomic pid_t entered_thread;
    bool is_rank;
    _Atomic bool has_exited;
    _Atomic bool has_output_set_aside; /* of an agent: it has emptied a rank's pipe without the turn */
    bool is_stopped;                   /* by SIGSTOP, which is never really sent */
    bool is_signalled;                 /* and has not run since */
    bool has_lacked_room;              /* of mpiexec's: in a socket, so it is woken whenever one is read */
    bool must_run_event_loop; /* of mpiexec's: its event loop is to go round once, for output or notices */
    bool awaits_exit;         /* of `pid`, which has been sent SIGKILL */
    bool awaits_exit_of_program;
    struct process_id id;
    uint32_t world_serial; /* as in the event log */
    uint32_t thread_count; /* no later thread is used */
    struct scheduled_thread threads[SCHEDULED_THREAD_LIMIT];
    struct shared_mailbox mailboxes[MAILBOX_KIND_COUNT];
    uint64_t choice_counts[DELAY_KIND_COUNT];
    uint64_t history; /* a hash of its calls and of the order in which frames have reached it */
};

struct digest_check {
    uint64_t step, digest;
};

struct shared_state {
    uint64_t layout_bytes; /* sizeof this, by which a library of another version is refused */
    int id;

    /* turn.c */
    _Atomic int64_t now;
    _Atomic int32_t holder; /* process * SCHEDULED_THREAD_LIMIT + thread, or HOLDER_SUPERVISOR */
    _Atomic uint64_t turn_count;
    int64_t turn_end; /* by when the holder is to give way */
    pid_t supervisor_pid;
    _Atomic bool supervisor_wants_turn;
    _Atomic bool front_end_wants_turn; /* to look for what comes from outside the job */
    _Atomic bool is_held;              /* for a debugger */
    uint64_t exit_count;

    /* delay.c */
    bool draws_delays, records_delays;
    uint8_t delay_key[16];
    int64_t control_delay_limit;
    shared_offset given_delays, recorded_delays;
    uint32_t given_delay_count;

    /* steps.c */
    _Atomic uint64_t step_count;
    uint64_t step_limit, hold_step; /* 0 for none */
    char step_log_path[PATH_MAX];   /* absolute, or empty */
    uint64_t digest;
    uint64_t next_check_step;
    uint32_t check_count;
    uint32_t given_check_count, passed_check_count;
    bool has_diverged;
    uint32_t clock_reader; /* a rank that has read a real clock, or 0 */
    struct digest_check checks[CHECK_LIMIT], given_checks[CHECK_LIMIT];

    /* notice.c */
    uint32_t notice_count;
    char notices[NOTICE_LIMIT][NOTICE_BYTES];
    _Atomic uint32_t refusal_state;
    char refusal[NOTICE_BYTES];

    /* shared_state.c */
    shared_offset free_blocks[SHARED_SIZE_CLASSES];
    uint64_t used_bytes;
    _Atomic uint32_t process_count; /* the first is mpiexec's front end */
    uint32_t live_count;
    uint32_t live[SCHEDULED_PROCESS_LIMIT]; /* the indices of those that have not exited, ascending */
    struct scheduled_process processes[SCHEDULED_PROCESS_LIMIT];
};

/* Both are NULL in a process that takes no part in a deterministic run. */
extern struct shared_state *shared_state;
extern struct scheduled_process *own_process;

/* Returns 0 or an errno value. */
int shared_state_create(void);
/* False if the segment is gone, or is of another version. */
bool shared_state_attach(int id);

/* Whenever this process gets the turn: lets it reach what the others have allocated. */
void shared_state_follow_growth(void);

/* The new process's main thread is due now. */
struct scheduled_process *shared_state_add_process(void);
void shared_state_remove_process(const struct scheduled_process *process);

/* When the segment is full it refuses the run (notice.h). */
shared_offset shared_allocate(size_t bytes);
void shared_free(shared_offset block, size_t bytes);

static inline void *shared_pointer(shared_offset offset)
{
    return offset ? (char *)shared_state + offset : NULL;
}

static inline shared_offset shared_offset_of(const void *pointer)
{
    return (shared_offset)((const char *)pointer - (const char *)shared_state);
}

static inline uint32_t process_index_of(const struct scheduled_process *process)
{
    return (uint32_t)(process - shared_state->processes);
}

static inline struct scheduled_process *live_process(uint32_t position)
{
    return &shared_state->processes[shared_state->live[position]];
}

/* Names a rank in every run of the job, whatever order its processes start in. */
static inline uint64_t rank_key_of(const struct scheduled_process *process)
{
    return (uint64_t)process->world_serial << 32 | process->id.rank;
}
