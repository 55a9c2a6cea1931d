/* Every claim bears its maker's rank, so that a waiter can tell when it will never be withdrawn. */
#include "core/rma/segment_lock.h"

#include "core/engine/library_engine.h"
#include "core/rma/window.h"
#include "core/runtime/global_lock.h"

#include <sched.h>

enum { LINE = 64, YIELDS = 2000, NOBODY = -1 };

/* A process first makes its claim and then looks for conflicting ones. One that dies in between has never
 * held the lock, so its claim is dropped. The state takes the low bits of a word. */
enum claim_state { UNCLAIMED, CLAIMED, HELD, ABANDONED, STATES };

struct locks {
    _Atomic unsigned writer;   /* STATES * rank + state */
    _Atomic int accumulator;   /* the holder's rank plus one */
    _Atomic uint8_t readers[]; /* for each rank, STATES * how often it has unlocked + state */
};

/* One call of segment_lock. */
struct attempt {
    struct window *window;
    struct locks *locks;
    int self;
    int obstacle;                    /* the rank that was last in the way */
    enum claim_state obstacle_state; /* of its claim */

    /* Of an exclusive request. */
    bool has_claim;
    int64_t hold_back, deadline; /* the deadline is 0 while readers are admitted */
    int awaited_rank;            /* they are, until this rank and each later one has ended its present hold */
    uint8_t awaited_claim;
};

static size_t bytes_per_target(int ranks)
{
    return (sizeof(struct locks) + (size_t)ranks + LINE - 1) / LINE * LINE;
}

size_t segment_lock_bytes(int ranks)
{
    return bytes_per_target(ranks) * (size_t)ranks;
}

static struct locks *locks_of(const struct window *window, int rank)
{
    return (struct locks *)((char *)window->segment + (size_t)rank * bytes_per_target(window->comm->size));
}

static unsigned writer_claim(int rank, enum claim_state state)
{
    return (unsigned)rank * STATES + state;
}

static uint8_t with_state(unsigned claim, enum claim_state state)
{
    return (uint8_t)(claim / STATES * STATES + state);
}

static bool blocked_by(struct attempt *attempt, int rank, enum claim_state state)
{
    attempt->obstacle = rank;
    attempt->obstacle_state = state;
    return false;
}

static bool has_ended(const struct attempt *attempt, int rank)
{
    return !process_is_live(window_process(attempt->window, rank));
}

static bool blocked_by_writer(struct attempt *attempt, unsigned claim)
{
    int rank = (int)(claim / STATES);
    enum claim_state state = claim % STATES;
    if (state == CLAIMED && has_ended(attempt, rank))
        atomic_compare_exchange_strong(&attempt->locks->writer, &claim, UNCLAIMED);
    return blocked_by(attempt, rank, state);
}

/* Accumulations are atomic for each value only, so one that was cut short leaves nothing to protect. */
static bool try_accumulate(struct attempt *attempt)
{
    int holder = 0;
    if (atomic_compare_exchange_strong(&attempt->locks->accumulator, &holder, attempt->self + 1))
        return true;
    if (has_ended(attempt, holder - 1))
        atomic_compare_exchange_strong(&attempt->locks->accumulator, &holder, 0);
    return blocked_by(attempt, NOBODY, UNCLAIMED);
}

static bool try_read(struct attempt *attempt)
{
    _Atomic uint8_t *own = &attempt->locks->readers[attempt->self];
    uint8_t claim = atomic_load_explicit(own, memory_order_relaxed);
    *own = with_state(claim, CLAIMED);
    unsigned writer = attempt->locks->writer;
    atomic_store_explicit(own, with_state(claim, writer ? UNCLAIMED : HELD), memory_order_release);
    return !writer || blocked_by_writer(attempt, writer);
}

/* Prefers a reader that will never leave, since that ends the wait. */
static bool has_no_readers(struct attempt *attempt)
{
    bool has_none = true;
    for (int rank = 0; rank < attempt->window->comm->size; rank++) {
        enum claim_state state = attempt->locks->readers[rank] % STATES;
        if (state == UNCLAIMED || (state == CLAIMED && has_ended(attempt, rank)))
            continue;
        has_none = blocked_by(attempt, rank, state);
        if (state == ABANDONED || has_ended(attempt, rank))
            break;
    }
    return has_none;
}

static bool have_awaited_readers_left(struct attempt *attempt)
{
    for (; attempt->awaited_rank < attempt->window->comm->size; attempt->awaited_rank++) {
        uint8_t claim = attempt->locks->readers[attempt->awaited_rank];
        if (claim % STATES == HELD && (!attempt->awaited_claim || claim == attempt->awaited_claim)) {
            attempt->awaited_claim = claim;
            return false;
        }
        attempt->awaited_claim = 0;
    }
    return true;
}

static bool should_hold_back_readers(struct attempt *attempt)
{
    int64_t now = clock_now();
    if (attempt->deadline && now >= attempt->deadline) {
        attempt->deadline = 0;
        attempt->awaited_rank = 0;
    } else if (!attempt->deadline && (!attempt->hold_back || have_awaited_readers_left(attempt))) {
        attempt->hold_back = attempt->hold_back ? 2 * attempt->hold_back : LOCK_FIRST_HOLD_BACK;
        attempt->deadline = now + attempt->hold_back;
    }
    return attempt->deadline != 0;
}

static void withdraw_claim(struct attempt *attempt)
{
    if (attempt->has_claim)
        attempt->locks->writer = UNCLAIMED;
    attempt->has_claim = false;
}

/* A writer holds readers back by leaving its claim in place while it waits. */
static bool try_write(struct attempt *attempt)
{
    struct locks *locks = attempt->locks;
    unsigned other = UNCLAIMED;
    if (!attempt->has_claim &&
        !atomic_compare_exchange_strong(&locks->writer, &other, writer_claim(attempt->self, CLAIMED)))
        return blocked_by_writer(attempt, other);
    attempt->has_claim = true;
    if (has_no_readers(attempt)) {
        atomic_store_explicit(&locks->writer, writer_claim(attempt->self, HELD), memory_order_release);
        return true;
    }
    if (!should_hold_back_readers(attempt))
        withdraw_claim(attempt);
    return false;
}

static ALWAYS_INLINE bool try_lock(struct attempt *attempt, int type)
{
    if (type == SEGMENT_LOCK_ACCUMULATE)
        return try_accumulate(attempt);
    return type == MPI_LOCK_SHARED ? try_read(attempt) : try_write(attempt);
}

/* There must be no poll between the try and this: the holder could have unlocked, and only then ended. */
static int check_obstacle(const struct attempt *attempt, int rank)
{
    int holder = attempt->obstacle;
    if (attempt->obstacle_state == ABANDONED ||
        (attempt->obstacle_state == HELD && has_ended(attempt, holder)))
        return window_explain_lost_lock(window_loss_error(attempt->window, holder), rank, holder);
    return MPI_SUCCESS;
}

/* A store to shared memory wakes nobody. */
static void pause_briefly(unsigned tries)
{
    struct global_lock_pause pause = global_lock_suspend();
    if (tries < YIELDS)
        sched_yield();
    else
        nanosleep(&(struct timespec){.tv_nsec = 100 * MICROSECOND}, NULL);
    global_lock_resume(pause);
    progress_poll(library_progress);
}

static COLD int wait_for_lock(struct attempt *attempt, int rank, int type)
{
    int error;
    for (unsigned tries = 0; !(error = check_obstacle(attempt, rank)); tries++) {
        pause_briefly(tries);
        error = window_check_member(attempt->window, rank);
        if (error)
            break;
        if (try_lock(attempt, type))
            return MPI_SUCCESS;
    }
    withdraw_claim(attempt);
    return error;
}

int segment_lock(struct window *window, int rank, int type)
{
    struct attempt attempt = {.window = window, .locks = locks_of(window, rank), .self = window->comm->rank};
    return likely(try_lock(&attempt, type)) ? MPI_SUCCESS : wait_for_lock(&attempt, rank, type);
}

void segment_unlock(struct window *window, int rank, int type)
{
    struct locks *locks = locks_of(window, rank);
    _Atomic uint8_t *reader = &locks->readers[window->comm->rank];
    if (type == SEGMENT_LOCK_ACCUMULATE)
        atomic_store_explicit(&locks->accumulator, 0, memory_order_release);
    else if (type == MPI_LOCK_SHARED)
        atomic_store_explicit(reader, with_state(*reader + STATES, UNCLAIMED), memory_order_release);
    else
        atomic_store_explicit(&locks->writer, UNCLAIMED, memory_order_release);
}

void segment_abandon_lock(struct window *window, int rank, int type)
{
    struct locks *locks = locks_of(window, rank);
    if (type == MPI_LOCK_SHARED)
        locks->readers[window->comm->rank] = ABANDONED;
    else
        locks->writer = writer_claim(window->comm->rank, ABANDONED);
}
