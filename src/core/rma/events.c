/* Hands each packet, each end of a process and each revocation to the windows that it concerns. */
#include "core/engine/active_message.h"
#include "core/engine/library_engine.h"
#include "core/rma/origin.h"
#include "core/rma/rma.h"
#include "core/rma/target.h"
#include "core/rma/target_lock.h"
#include "core/rma/window.h"

#include <assert.h>

static struct window *find_window(uint64_t id)
{
    struct window *window;
    HASH_FIND(hh, window_table, &id, sizeof id, window);
    return window;
}

/* No member leaves a window's constructor before all have it in their table, so this process has freed it. If
 * that was after a revocation, the sender will hear of it and must give that error. */
static void reply_freed(struct process *sender, const struct packet *packet)
{
    const struct context *context = context_find(library_engine, packet->window);
    struct packet reply = {.window = packet->window, .kind = PACKET_FREED};
    if (packet->kind < PACKET_FIRST_REPLY && !(context && context->error))
        am_send(sender, AM_WINDOW, &reply, sizeof reply, NULL, 0);
}

static void hear_freed(struct window *window, struct process *sender)
{
    int rank = group_rank_of(window->comm->group, sender);
    assert(rank != MPI_UNDEFINED);
    window->members[rank].freed_error = window_loss_error(window, rank);
    window->has_freed_member = true;
    origin_give_up(window, rank);
}

static void hear_packet(struct process *sender, const void *bytes, size_t length)
{
    const struct packet *packet = bytes;
    assert(length >= sizeof *packet);
    struct window *window = find_window(packet->window);
    if (!window) {
        reply_freed(sender, packet);
        return;
    }
    if (window->comm->messages->error || !process_is_live(sender))
        return;
    assert(packet_is_well_formed(packet, length, window->comm->size));
    assert(packet->kind == PACKET_FREED || window_process(window, packet->rank) == sender);
    if (packet->kind == PACKET_FREED)
        hear_freed(window, sender);
    else if (packet->kind >= PACKET_FIRST_REPLY)
        origin_take_reply(window, packet);
    else
        target_serve(window, packet);
}

static void hear_of_end(UNUSED struct process_watcher *watcher, struct process *process)
{
    for (struct window *window = window_table; window; window = window->hh.next) {
        int rank = group_rank_of(window->comm->group, process);
        if (rank == MPI_UNDEFINED)
            continue;
        origin_give_up(window, rank);
        target_lock_lose_member(window, rank);
    }
}

static void hear_of_revocation(uint64_t id)
{
    struct window *window = find_window(id);
    for (int rank = 0; window && rank < window->comm->size; rank++)
        origin_give_up(window, rank);
}

void rma_register_handlers(void)
{
    static struct process_watcher watcher = {.ended = hear_of_end};
    process_watch(library_engine, &watcher);
    static struct comm_observer observer = {.revoked = hear_of_revocation};
    comm_add_observer(&observer);
    am_register(library_engine, AM_WINDOW, hear_packet);
}
