#include "core/rma/target_lock.h"

#include "core/engine/library_engine.h"
#include "core/rma/packet.h"
#include "core/rma/window.h"

#include <assert.h>
#include <utlist.h>

static void serve_queue(struct window *window);

static int rank_of(const struct window *window, const struct member_state *member)
{
    return (int)(member - window->members);
}

static void dequeue(struct target_lock *lock, struct member_state *member)
{
    DL_DELETE(lock->queue, member);
    member->wanted = 0;
}

static void grant(struct window *window, struct member_state *member)
{
    member->granted = member->wanted;
    if (member->granted == MPI_LOCK_EXCLUSIVE)
        window->lock.writer = member;
    else
        window->lock.readers++;
    dequeue(&window->lock, member);
    packet_send(window, rank_of(window, member), (struct packet){.kind = PACKET_DONE}, NULL, 0);
}

static void refuse(struct window *window, struct member_state *member)
{
    int holder = rank_of(window, window->lock.lost_holder);
    struct packet packet = {
        .kind = PACKET_LOCK_REFUSED, .value = window_loss_error(window, holder), .address = (uint64_t)holder};
    dequeue(&window->lock, member);
    packet_send(window, rank_of(window, member), packet, NULL, 0);
}

static void admit_readers(struct timer *timer)
{
    struct window *window = container_of(timer, struct window, lock.timer);
    for (int rank = 0; rank < window->comm->size; rank++)
        window->members[rank].is_awaited_reader = window->members[rank].granted == MPI_LOCK_SHARED;
    window->lock.awaited_readers = window->lock.readers;
    serve_queue(window);
}

static void hold_back_readers(struct target_lock *lock)
{
    lock->hold_back = lock->hold_back ? 2 * lock->hold_back : LOCK_FIRST_HOLD_BACK;
    lock->timer.expire = admit_readers;
    progress_start_timer(library_progress, &lock->timer, lock->hold_back);
}

static void serve_queue(struct window *window)
{
    struct target_lock *lock = &window->lock;
    struct member_state *member, *next;
    bool is_writer_waiting = false; /* for readers, and ahead in the queue */
    DL_FOREACH_SAFE (lock->queue, member, next) {
        bool is_exclusive = member->wanted == MPI_LOCK_EXCLUSIVE;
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
}

void target_lock_request(struct window *window, int rank, int type)
{
    struct member_state *member = &window->members[rank];
    /* The origin refuses a second lock itself, unless two of its threads ask at once. */
    if (member->granted || member->wanted) {
        packet_send(window, rank, (struct packet){.kind = PACKET_DONE, .value = MPI_ERR_RMA_SYNC}, NULL, 0);
        return;
    }
    member->wanted = type;
    DL_APPEND(window->lock.queue, member);
    serve_queue(window);
}

void target_lock_release(struct window *window, int rank)
{
    struct target_lock *lock = &window->lock;
    struct member_state *member = &window->members[rank];
    assert(member->granted);
    if (member->granted == MPI_LOCK_EXCLUSIVE)
        lock->writer = NULL;
    else
        lock->readers--;
    if (member->is_awaited_reader && lock->awaited_readers && --lock->awaited_readers == 0)
        hold_back_readers(lock);
    member->granted = 0;
    member->is_awaited_reader = false;
    serve_queue(window);
}

void target_lock_lose_member(struct window *window, int rank)
{
    struct member_state *member = &window->members[rank];
    if (member->wanted)
        dequeue(&window->lock, member);
    if (member->granted)
        window->lock.lost_holder = member;
    serve_queue(window);
}
