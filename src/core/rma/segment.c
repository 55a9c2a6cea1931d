/* A window's shared segment, and the locks in it. The segment has no name, so it goes with its last user.
 * Each lock bears its holder's rank, and is broken when that rank is known to have ended. */
#include "base/clock.h"
#include "core/coll/coll.h"
#include "core/rma/window.h"
#include "core/runtime/gate.h"
#include "core/runtime/problem.h"
#include "core/runtime/progress.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum { LINE = 64, PAGE = 4096, YIELDS = 2000 };

/* The segment starts with one for each target. Holders are ranks plus one. */
struct segment {
    _Atomic int writer, accumulator;
    _Atomic bool readers[];
};

static size_t round_up(size_t bytes, size_t unit)
{
    return (bytes + unit - 1) / unit * unit;
}

static size_t lock_bytes(const struct window *window)
{
    return round_up(sizeof(struct segment) + (size_t)window->comm->size, LINE);
}

static struct segment *locks_of(const struct window *window, int rank)
{
    return (struct segment *)((char *)window->segment + (size_t)rank * lock_bytes(window));
}

/* Returns the size of the segment. */
static size_t lay_out(struct window *window, bool contiguous)
{
    size_t offset = round_up(lock_bytes(window) * (size_t)window->comm->size, PAGE);
    for (int rank = 0; rank < window->comm->size; rank++) {
        struct member_state *member = &window->members[rank];
        member->base =
            window->segment && (member->size || contiguous) ? (char *)window->segment + offset : NULL;
        offset += round_up((size_t)member->size, contiguous ? 1 : PAGE);
    }
    return offset;
}

int segment_create(struct window *window, bool contiguous)
{
    struct comm *comm = window->comm;
    size_t bytes = window->segment_bytes = lay_out(window, contiguous);
    int descriptor = comm->rank == 0 ? memfd_create("exeunt-window", MFD_CLOEXEC) : -1, theirs = descriptor;
    if (descriptor >= 0 && ftruncate(descriptor, (off_t)bytes) != 0)
        theirs = -1;
    int error = coll_span_bcast(&theirs, sizeof theirs, 0, comm, COLL_LOCAL_GROUP, &coll_blocking);
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", (int)window_process(window, 0)->member.pid, theirs);
    if (!error && comm->rank != 0)
        descriptor = open(path, O_RDWR | O_CLOEXEC);
    void *memory =
        theirs < 0 ? MAP_FAILED : mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    int failed = memory == MAP_FAILED;
    window->segment = failed ? NULL : memory;
    lay_out(window, contiguous);
    int late_error = coll_span_allreduce(MPI_IN_PLACE, &failed, 1, MPI_INT, MPI_MAX, comm, COLL_LOCAL_GROUP,
                                         &coll_blocking);
    if (descriptor >= 0)
        close(descriptor);
    if (error || late_error)
        return late_error ? late_error : error;
    return failed ? problem(MPI_ERR_NO_MEM, "a member cannot map the window's %zu bytes", bytes)
                  : MPI_SUCCESS;
}

void segment_destroy(struct window *window)
{
    if (window->segment)
        munmap(window->segment, window->segment_bytes);
}

/* Each returns the rank that is in the way, or -1 with the lock taken. */
static int try_claim(_Atomic int *word, int self)
{
    int holder = 0;
    return atomic_compare_exchange_strong(word, &holder, self + 1) ? -1 : holder - 1;
}

static int try_read(struct segment *locks, int self)
{
    locks->readers[self] = true;
    int writer = locks->writer - 1;
    if (writer >= 0)
        locks->readers[self] = false;
    return writer;
}

/* A writer that finds readers steps back, since they may be waiting for further readers. */
static int try_write(struct segment *locks, int self, int size)
{
    int obstacle = try_claim(&locks->writer, self);
    for (int rank = 0; obstacle < 0 && rank < size; rank++) {
        if (locks->readers[rank]) {
            locks->writer = 0;
            obstacle = rank;
        }
    }
    return obstacle;
}

static void break_locks(struct segment *locks, int dead)
{
    locks->readers[dead] = false;
    atomic_compare_exchange_strong(&locks->writer, &(int){dead + 1}, 0);
    atomic_compare_exchange_strong(&locks->accumulator, &(int){dead + 1}, 0);
}

int segment_lock(struct window *window, int rank, int type)
{
    struct segment *locks = locks_of(window, rank);
    int self = window->comm->rank;
    for (unsigned tries = 0;; tries++) {
        int obstacle = !type                     ? try_claim(&locks->accumulator, self)
                       : type == MPI_LOCK_SHARED ? try_read(locks, self)
                                                 : try_write(locks, self, window->comm->size);
        if (obstacle < 0)
            return MPI_SUCCESS;
        progress_poll();
        if (window_process(window, obstacle)->state != PROCESS_LIVE)
            break_locks(locks, obstacle);
        int error = window_check_member(window, obstacle);
        if (error)
            return error;
        /* A store to shared memory wakes nobody. */
        struct gate_pause pause = gate_suspend();
        if (tries < YIELDS)
            sched_yield();
        else
            nanosleep(&(struct timespec){.tv_nsec = 100 * MICROSECOND}, NULL);
        gate_resume(pause);
    }
}

void segment_unlock(struct window *window, int rank, int type)
{
    struct segment *locks = locks_of(window, rank);
    if (type == MPI_LOCK_SHARED)
        locks->readers[window->comm->rank] = false;
    else
        atomic_store_explicit(type ? &locks->writer : &locks->accumulator, 0, memory_order_release);
}
