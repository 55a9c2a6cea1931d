#include "core/rma/packet_lock.h"

#include "base/memory.h"
#include "core/engine/library_engine.h"
#include "core/rma/lost_member.h"
#include "core/rma/packet_target.h"
#include "core/rma/window.h"

#include <assert.h>
#include <utlist.h>

/* Only the target knows whom a queued request waits for, and the origin needs that to describe its wait. So
 * the target reports it, this long after the first change that it has not reported. A short wait costs no
 * packet. */
#define HOLDER_REPORT_DELAY (50 * MILLISECOND)

static void serve_queue(struct window *window);

static void dequeue(struct packet_lock *lock, struct window_member *member)
{
    DL_DELETE(lock->queue, member);
    member->requested_lock = 0;
    target_resume(member);
}

static void add_holder(struct window_member *member, int type)
{
    member->granted_lock = type;
    if (type == MPI_LOCK_EXCLUSIVE)
        member->window->lock.writer = member;
    else
        member->window->lock.readers++;
}

static void grant(struct window *window, struct window_member *member)
{
    add_holder(member, member->requested_lock);
    dequeue(&window->lock, member);
    if (!member->is_locking_ahead)
        packet_send(member, (struct packet){.kind = PACKET_LOCK_GRANTED}, NULL, 0);
    else if (member->knows_holders)
        packet_send(member, (struct packet){.kind = PACKET_LOCK_HOLDERS, .count = 0}, NULL, 0);
}

static void refuse(struct window *window, struct window_member *member)
{
    int holder = window->lock.lost_holder->rank;
    struct packet packet = {.kind =
                                member->is_locking_ahead ? PACKET_LOCK_AHEAD_REFUSED : PACKET_LOCK_REFUSED,
                            .value = window_loss_error(window, holder),
                            .address = (uint64_t)holder};
    if (member->is_locking_ahead)
        member->lock_refusal = packet.value;
    dequeue(&window->lock, member);
    packet_send(member, packet, NULL, 0);
}

static void admit_readers(struct timer *timer)
{
    struct window *window = container_of(timer, struct window, lock.timer);
    MEMBERS_FOREACH (&window->members, member)
        member->is_awaited_reader = member->granted_lock == MPI_LOCK_SHARED;
    window->lock.awaited_readers = window->lock.readers;
    serve_queue(window);
}

static void hold_back_readers(struct packet_lock *lock)
{
    lock->hold_back = lock->hold_back ? 2 * lock->hold_back : LOCK_FIRST_HOLD_BACK;
    lock->timer.expire = admit_readers;
    progress_start_timer(library_progress, &lock->timer, lock->hold_back);
}

static void report_holders(struct timer *timer)
{
    struct window *window = container_of(timer, struct window, lock.report_timer);
    if (!window->lock.queue)
        return;
    int32_t *holders = memory_zeroed(HASH_COUNT(window->members.all), sizeof *holders);
    size_t holder_count = 0;
    MEMBERS_FOREACH (&window->members, member)
        if (member->granted_lock)
            holders[holder_count++] = member->rank;
    for (struct window_member *member = window->lock.queue; member; member = member->next) {
        /* A shared request that is only held back gets its turn without any holder's help. */
        bool conflicts = window->lock.writer || member->requested_lock == MPI_LOCK_EXCLUSIVE;
        struct packet packet = {.kind = PACKET_LOCK_HOLDERS, .count = conflicts ? holder_count : 0};
        member->knows_holders = true;
        packet_send(member, packet, holders, packet.count * sizeof *holders);
    }
    free(holders);
}

static void serve_queue(struct window *window)
{
    struct packet_lock *lock = &window->lock;
    struct window_member *member, *next;
    bool is_writer_waiting = false; /* for readers, and ahead in the queue */
    DL_FOREACH_SAFE (lock->queue, member, next) {
        bool is_exclusive = member->requested_lock == MPI_LOCK_EXCLUSIVE;
        if (lock->lost_holder && (is_exclusive || lock->writer))
            refuse(window, member);
        else if (lock->writer)
            break;
        else if (is_exclusive && lock->readers)
            is_writer_waiting = true;
        else if (!is_writer_waiting || lock->awaited_readers)
            grant(window, member);
    }
    if (is_writer_waiting && !lock->hold_back) {
        hold_back_readers(lock);
    } else if (!is_writer_waiting && lock->hold_back) {
        progress_stop_timer(library_progress, &lock->timer);
        lock->hold_back = 0;
        lock->awaited_readers = 0;
    }
    if (lock->queue && !lock->report_timer.is_running) {
        lock->report_timer.expire = report_holders;
        progress_start_timer(library_progress, &lock->report_timer, HOLDER_REPORT_DELAY);
    }
}

void packet_lock_request(struct window_member *member, int type, bool is_ahead)
{
    struct window *window = member->window;
    /* The origin refuses a second lock itself, unless two of its threads ask at once. */
    if (member->granted_lock) {
        if (is_ahead)
            member->error = MPI_ERR_RMA_SYNC;
        else
            packet_send(member, (struct packet){.kind = PACKET_LOCK_GRANTED, .value = MPI_ERR_RMA_SYNC}, NULL,
                        0);
        return;
    }
    member->requested_lock = type;
    member->is_locking_ahead = is_ahead;
    member->knows_holders = false;
    DL_APPEND(window->lock.queue, member);
    serve_queue(window);
}

bool packet_lock_take_own(struct window_member *self, int type)
{
    const struct packet_lock *lock = &self->window->lock;
    bool conflicts = lock->writer || (type == MPI_LOCK_EXCLUSIVE && lock->readers);
    if (conflicts || lock->queue || self->granted_lock || self->pending_replies)
        return false;
    add_holder(self, type);
    return true;
}

void packet_lock_release(struct window_member *member)
{
    struct window *window = member->window;
    struct packet_lock *lock = &window->lock;
    if (member->lock_refusal) {
        member->lock_refusal = MPI_SUCCESS;
        return;
    }
    assert(member->granted_lock);
    if (member->granted_lock == MPI_LOCK_EXCLUSIVE)
        lock->writer = NULL;
    else
        lock->readers--;
    if (member->is_awaited_reader && lock->awaited_readers) {
        lock->awaited_readers--;
        if (!lock->awaited_readers)
            hold_back_readers(lock);
    }
    member->granted_lock = 0;
    member->is_awaited_reader = false;
    serve_queue(window);
}

void packet_lock_lose_member(struct window_member *member)
{
    struct window *window = member->window;
    if (member->requested_lock)
        dequeue(&window->lock, member);
    if (member->granted_lock)
        window->lock.lost_holder = member;
    serve_queue(window);
}
