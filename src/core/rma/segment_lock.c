/* Every claim records the rank that made it, so that a waiter can tell when it will never be withdrawn. */
#include "core/rma/segment_lock.h"

#include "core/engine/library_engine.h"
#include "core/progress/wait.h"
#include "core/rma/lost_member.h"
#include "core/rma/window.h"
#include "core/rma/window_wait_description.h"

enum { CACHE_LINE = 64, NOBODY = -1 };

/* An unlock is a store to shared memory, which wakes nobody. */
#define MAX_SLEEP (100 * MICROSECOND)

/* A process first makes its claim and then looks for conflicting ones. One that dies in between has never
 * held the lock, so its claim is dropped. The state takes the low bits of a word. */
enum claim_state { UNCLAIMED, CLAIMED, HELD, ABANDONED, STATES };

struct segment_locks {
    _Atomic unsigned writer;   /* STATES * rank + state */
    _Atomic int accumulator;   /* the holder's rank plus one */
    _Atomic uint8_t readers[]; /* for each rank, STATES * how often it has unlocked + state */
};

/* A call of segment_lock that has not got the lock at the first try. */
struct lock_attempt {
    struct window *window;
    struct segment_locks *locks;
    int self, target;
    int type;
    int error;
    int blocker;                    /* the rank that was last in the way */
    enum claim_state blocker_state; /* of its claim */

    /* Of an exclusive request. */
    bool has_claim;
    int64_t hold_back; /* for how long readers were last held back; 0 before the first time */
    int64_t deadline;  /* of the holding back; 0 while readers are admitted */
    int awaited_rank; /* they are admitted until this rank and each later one has released its present hold */
    uint8_t awaited_claim; /* that hold, with its count of unlocks; 0 if not yet read */
};

static size_t bytes_per_target(int ranks)
{
    return (sizeof(struct segment_locks) + (size_t)ranks + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE;
}

size_t segment_lock_bytes(int ranks)
{
    return bytes_per_target(ranks) * (size_t)ranks;
}

static struct segment_locks *locks_of(const struct window *window, int rank)
{
    return (struct segment_locks *)((char *)window->segment +
                                    (size_t)rank * bytes_per_target(window->comm->size));
}

static unsigned writer_claim(int rank, enum claim_state state)
{
    return (unsigned)rank * STATES + state;
}

static uint8_t with_state(unsigned claim, enum claim_state state)
{
    return (uint8_t)(claim / STATES * STATES + state);
}

/* Returns false, as the result of the try. */
static bool blocked_by(struct lock_attempt *attempt, int rank, enum claim_state state)
{
    attempt->blocker = rank;
    attempt->blocker_state = state;
    return false;
}

static bool has_terminated(const struct lock_attempt *attempt, int rank)
{
    return !group_member_is_live(attempt->window->comm->group, rank);
}

static bool blocked_by_writer(struct lock_attempt *attempt, unsigned claim)
{
    int rank = (int)(claim / STATES);
    enum claim_state state = claim % STATES;
    if (state == CLAIMED && has_terminated(attempt, rank))
        atomic_compare_exchange_strong(&attempt->locks->writer, &claim, UNCLAIMED);
    return blocked_by(attempt, rank, state);
}

/* Returns whether the lock was taken. If not, `*holder` is the word that was in the way. */
static ALWAYS_INLINE bool take_accumulator(struct segment_locks *locks, int self, int *holder)
{
    *holder = 0;
    return atomic_compare_exchange_strong(&locks->accumulator, holder, self + 1);
}

/* Accumulations are atomic for each value only, so one that was cut short leaves nothing to protect. */
static bool try_accumulate(struct lock_attempt *attempt)
{
    int holder;
    if (take_accumulator(attempt->locks, attempt->self, &holder))
        return true;
    if (has_terminated(attempt, holder - 1))
        atomic_compare_exchange_strong(&attempt->locks->accumulator, &holder, 0);
    return blocked_by(attempt, NOBODY, UNCLAIMED);
}

/* Returns the writer's claim that is in the way, or UNCLAIMED if the lock was taken. */
static ALWAYS_INLINE unsigned take_shared(struct segment_locks *locks, int self)
{
    _Atomic uint8_t *own = &locks->readers[self];
    uint8_t claim = atomic_load_explicit(own, memory_order_relaxed);
    /* Both are sequentially consistent, so of a reader and a writer at least one sees the other's claim. */
    atomic_store(own, with_state(claim, CLAIMED));
    unsigned writer = atomic_load(&locks->writer);
    atomic_store_explicit(own, with_state(claim, writer ? UNCLAIMED : HELD), memory_order_release);
    return writer;
}

static bool try_shared(struct lock_attempt *attempt)
{
    /* It looks first, since the claims of readers that poll would keep a waiting writer from its turn. */
    unsigned writer = attempt->locks->writer;
    if (writer == UNCLAIMED)
        writer = take_shared(attempt->locks, attempt->self);
    return writer == UNCLAIMED || blocked_by_writer(attempt, writer);
}

/* Prefers a reader that will never leave, since that ends the wait. */
static bool has_no_readers(struct lock_attempt *attempt)
{
    bool has_none = true;
    for (int rank = 0; rank < attempt->window->comm->size; rank++) {
        enum claim_state state = attempt->locks->readers[rank] % STATES;
        if (state == UNCLAIMED || (state == CLAIMED && has_terminated(attempt, rank)))
            continue;
        has_none = blocked_by(attempt, rank, state);
        if (state == ABANDONED || has_terminated(attempt, rank))
            break;
    }
    return has_none;
}

static bool have_awaited_readers_left(struct lock_attempt *attempt)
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

static bool should_hold_back_readers(struct lock_attempt *attempt)
{
    int64_t now = progress_now(library_progress);
    if (attempt->deadline && now >= attempt->deadline) {
        attempt->deadline = 0;
        attempt->awaited_rank = 0;
    } else if (!attempt->deadline && (!attempt->hold_back || have_awaited_readers_left(attempt))) {
        attempt->hold_back = attempt->hold_back ? 2 * attempt->hold_back : LOCK_FIRST_HOLD_BACK;
        attempt->deadline = now + attempt->hold_back;
    }
    return attempt->deadline != 0;
}

static void withdraw_claim(struct lock_attempt *attempt)
{
    if (attempt->has_claim)
        attempt->locks->writer = UNCLAIMED;
    attempt->has_claim = false;
}

/* A writer holds readers back by leaving its claim in place while it waits. */
static bool try_exclusive(struct lock_attempt *attempt)
{
    struct segment_locks *locks = attempt->locks;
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

static bool try_lock(struct lock_attempt *attempt)
{
    if (attempt->type == SEGMENT_LOCK_ACCUMULATE)
        return try_accumulate(attempt);
    return attempt->type == MPI_LOCK_SHARED ? try_shared(attempt) : try_exclusive(attempt);
}

/* There must be no poll between the try and this: the holder could have unlocked, and only then terminated.
 */
static int check_blocker(const struct lock_attempt *attempt)
{
    int holder = attempt->blocker;
    bool is_lost = attempt->blocker_state == ABANDONED ||
                   (attempt->blocker_state == HELD && has_terminated(attempt, holder));
    if (is_lost)
        return window_explain_lost_lock(window_loss_error(attempt->window, holder), attempt->target, holder);
    return MPI_SUCCESS;
}

static bool is_attempt_over(void *subject)
{
    struct lock_attempt *attempt = subject;
    attempt->error = window_check_member(attempt->window, attempt->target);
    if (attempt->error || try_lock(attempt))
        return true;
    attempt->error = check_blocker(attempt);
    return attempt->error != MPI_SUCCESS;
}

/* A holder must call MPI_Win_unlock. A claim that is not yet a hold is settled within its maker's present
 * call. */
static void describe_claim(const struct lock_attempt *attempt, int rank, enum claim_state state,
                           struct wait_description *description)
{
    if (state != UNCLAIMED && rank != attempt->self)
        window_wait_add(description, state == CLAIMED ? WAIT_PEER_REPLY : WAIT_PEER_CALL, attempt->window,
                        rank);
}

static void describe_attempt(void *subject, struct wait_description *description)
{
    const struct lock_attempt *attempt = subject;
    const struct segment_locks *locks = attempt->locks;
    wait_description_begin(description, WAIT_ALL_OF);
    if (attempt->type == SEGMENT_LOCK_ACCUMULATE) {
        int holder = locks->accumulator;
        if (holder)
            window_wait_add(description, WAIT_PEER_REPLY, attempt->window, holder - 1);
    } else {
        unsigned writer = locks->writer;
        describe_claim(attempt, (int)(writer / STATES), writer % STATES, description);
    }
    if (attempt->type == MPI_LOCK_EXCLUSIVE)
        for (int rank = 0; rank < attempt->window->comm->size; rank++)
            describe_claim(attempt, rank, locks->readers[rank] % STATES, description);
    wait_description_end(description);
}

/* With `has_claim`, this process's claim as a writer is in place. */
static COLD int wait_for_lock(struct window *window, int rank, int type, bool has_claim)
{
    static const struct wait_class class = {
        .is_over = is_attempt_over, .describe = describe_attempt, .max_sleep = MAX_SLEEP};
    struct lock_attempt attempt = {.window = window,
                                   .locks = locks_of(window, rank),
                                   .self = window->comm->rank,
                                   .target = rank,
                                   .type = type,
                                   .has_claim = has_claim};
    wait_until(library_progress, &class, &attempt);
    if (attempt.error)
        withdraw_claim(&attempt);
    return attempt.error;
}

static ALWAYS_INLINE int lock_exclusive(struct window *window, int rank, struct segment_locks *locks)
{
    int self = window->comm->rank;
    int size = window->comm->size;
    unsigned other = UNCLAIMED;
    if (unlikely(!atomic_compare_exchange_strong(&locks->writer, &other, writer_claim(self, CLAIMED))))
        return wait_for_lock(window, rank, MPI_LOCK_EXCLUSIVE, false);
    for (int reader = 0; reader < size; reader++)
        if (unlikely(locks->readers[reader] % STATES != UNCLAIMED))
            return wait_for_lock(window, rank, MPI_LOCK_EXCLUSIVE, true);
    atomic_store_explicit(&locks->writer, writer_claim(self, HELD), memory_order_release);
    return MPI_SUCCESS;
}

int segment_lock(struct window *window, int rank, int type)
{
    struct segment_locks *locks = locks_of(window, rank);
    if (type == MPI_LOCK_EXCLUSIVE)
        return lock_exclusive(window, rank, locks);
    int self = window->comm->rank;
    int holder;
    bool is_taken = type == MPI_LOCK_SHARED ? take_shared(locks, self) == UNCLAIMED
                                            : take_accumulator(locks, self, &holder);
    return likely(is_taken) ? MPI_SUCCESS : wait_for_lock(window, rank, type, false);
}

void segment_unlock(struct window *window, int rank, int type)
{
    struct segment_locks *locks = locks_of(window, rank);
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
    struct segment_locks *locks = locks_of(window, rank);
    if (type == MPI_LOCK_SHARED)
        locks->readers[window->comm->rank] = ABANDONED;
    else
        locks->writer = writer_claim(window->comm->rank, ABANDONED);
}
