#include "core/rma/packet_lock.h"

#include "base/memory.h"
#include "core/engine/library_engine.h"
#include "core/rma/lock_permit.h"
#include "core/rma/lost_member.h"
#include "core/rma/packet_target.h"
#include "core/rma/permit_holder.h"
#include "core/rma/window.h"

#include <utlist.h>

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
    packet_send(member, (struct packet){.kind = PACKET_LOCK_GRANTED}, NULL, 0);
}

static void refuse(struct window *window, struct window_member *member)
{
    int holder = window->lock.lost_holder->rank;
    struct packet packet = {
        .kind = PACKET_LOCK_REFUSED, .value = window_loss_error(window, holder), .address = (uint64_t)holder};
    dequeue(&window->lock, member);
    packet_send(member, packet, NULL, 0);
}

static void admit_readers(struct timer *timer)
{
    struct window *window = container_of(timer, struct window, lock.timer);
    MEMBERS_FOREACH (&window->members, member)
        member->is_awaited_reader = member->granted_lock == MPI_LOCK_SHARED;
    window->lock.awaited_readers = window->lock.readers;
    packet_lock_serve_queue(window);
}

static void hold_back_readers(struct packet_lock *lock)
{
    lock->hold_back = lock->hold_back ? 2 * lock->hold_back : LOCK_FIRST_HOLD_BACK;
    lock->timer.expire = admit_readers;
    progress_start_timer(library_progress, &lock->timer, lock->hold_back);
}

/* Only the target knows whom a queued request waits for. */
static void report_holders(struct timer *timer)
{
    struct window *window = container_of(timer, struct window, lock.report_timer);
    if (!window->lock.queue)
        return;
    int32_t *holders = memory_zeroed(HASH_COUNT(window->members.all) + 1, sizeof *holders);
    size_t holder_count = 0;
    MEMBERS_FOREACH (&window->members, member)
        if (member->granted_lock)
            holders[holder_count++] = member->rank;
    if (!holder_count && window->permits.is_wanted[PERMIT_EXCLUSIVE] && permit_holder_find(window) >= 0)
        holders[holder_count++] = permit_holder_find(window);
    for (struct window_member *member = window->lock.queue; member; member = member->next) {
        /* A shared request that is only held back gets its turn without any holder's help. */
        bool conflicts = window->lock.writer || member->requested_lock == MPI_LOCK_EXCLUSIVE;
        struct packet packet = {.kind = PACKET_LOCK_HOLDERS, .count = conflicts ? holder_count : 0};
        packet_send(member, packet, holders, packet.count * sizeof *holders);
    }
    free(holders);
}

/* Returns whether an exclusive request is left that waits for readers, or for the permit. */
static bool grant_in_turn(struct window *window)
{
    struct packet_lock *lock = &window->lock;
    struct window_member *member, *next;
    bool is_writer_waiting = false;
    bool holds_back = false;
    DL_FOREACH_SAFE (lock->queue, member, next) {
        bool is_exclusive = member->requested_lock == MPI_LOCK_EXCLUSIVE;
        if (lock->lost_holder && (is_exclusive || lock->writer)) {
            refuse(window, member);
        } else if (lock->writer) {
            return false;
        } else if (is_exclusive) {
            holds_back = !lock->awaited_readers && permit_use(window, PERMIT_EXCLUSIVE);
            if (holds_back && !lock->readers)
                grant(window, member);
            else
                is_writer_waiting = true;
        } else if (!holds_back) {
            grant(window, member);
        }
    }
    return is_writer_waiting && !lock->writer;
}

/* While readers are admitted the permit is not used, since they may be waiting for an MPI_Win_lock_all. */
void packet_lock_serve_queue(struct window *window)
{
    struct packet_lock *lock = &window->lock;
    bool is_writer_waiting = grant_in_turn(window);
    bool needs_permit = lock->writer || (is_writer_waiting && !lock->awaited_readers);
    if (is_writer_waiting && needs_permit) {
        if (window->permits.is_used[PERMIT_EXCLUSIVE] && !lock->timer.is_running)
            hold_back_readers(lock);
    } else if (!is_writer_waiting && lock->hold_back) {
        progress_stop_timer(library_progress, &lock->timer);
        lock->hold_back = 0;
        lock->awaited_readers = 0;
    }
    if (lock->queue && !lock->report_timer.is_running) {
        lock->report_timer.expire = report_holders;
        progress_start_timer(library_progress, &lock->report_timer, LOCK_HOLDER_REPORT_DELAY);
    }
    if (!needs_permit)
        permit_release(window, PERMIT_EXCLUSIVE);
}

void packet_lock_request(struct window_member *member, int type)
{
    /* The origin refuses a second lock itself, unless two of its threads ask at once. */
    if (member->granted_lock) {
        packet_send(member, (struct packet){.kind = PACKET_LOCK_GRANTED, .value = MPI_ERR_RMA_SYNC}, NULL, 0);
        return;
    }
    if (packet_lock_take_at_once(member, type)) {
        packet_send(member, (struct packet){.kind = PACKET_LOCK_GRANTED}, NULL, 0);
        return;
    }
    member->requested_lock = type;
    DL_APPEND(member->window->lock.queue, member);
    packet_lock_serve_queue(member->window);
}

bool packet_lock_take_at_once(struct window_member *member, int type)
{
    struct window *window = member->window;
    const struct packet_lock *lock = &window->lock;
    if (lock->writer || lock->queue || member->granted_lock)
        return false;
    if (type == MPI_LOCK_EXCLUSIVE && (lock->readers || !permit_use_at_once(window, PERMIT_EXCLUSIVE)))
        return false;
    add_holder(member, type);
    return true;
}

bool packet_lock_note_lock_all(struct window_member *member)
{
    if (member->window->lock.writer)
        return false;
    add_holder(member, MPI_LOCK_SHARED);
    return true;
}

void packet_lock_release(struct window_member *member)
{
    struct window *window = member->window;
    struct packet_lock *lock = &window->lock;
    int type = member->granted_lock;
    if (member->is_awaited_reader && lock->awaited_readers)
        lock->awaited_readers--;
    member->granted_lock = 0;
    member->is_awaited_reader = false;
    /* It has neither type if all its operations under MPI_Win_lock_all failed before they were sent. */
    if (type == MPI_LOCK_SHARED) {
        lock->readers--;
    } else if (type == MPI_LOCK_EXCLUSIVE) {
        lock->writer = NULL;
        permit_release(window, PERMIT_EXCLUSIVE);
    }
    if (lock->queue)
        packet_lock_serve_queue(window);
}

void packet_lock_lose_member(struct window_member *member)
{
    struct window *window = member->window;
    if (member->requested_lock)
        dequeue(&window->lock, member);
    if (member->granted_lock)
        window->lock.lost_holder = member;
    packet_lock_serve_queue(window);
}
