#include "core/rma/event_handlers.h"

#include "core/engine/active_message.h"
#include "core/engine/library_engine.h"
#include "core/rma/lock_permit.h"
#include "core/rma/lost_member.h"
#include "core/rma/packet_origin.h"
#include "core/rma/packet_target.h"
#include "core/rma/served_message.h"
#include "core/rma/window.h"

#include <assert.h>

static struct window *find_window(uint64_t id)
{
    struct window *window = window_last_found;
    if (likely(window && window->id == id))
        return window;
    HASH_FIND(hh, window_table, &id, sizeof id, window);
    window_last_found = window;
    return window;
}

/* No member leaves a window's constructor before all have it in their table, so this process has freed it. If
 * that was after a revocation, the sender will learn of that and must give that error. */
static void reply_freed(struct process *sender, const struct packet *packet)
{
    const struct context *context = context_find(library_engine, packet->window);
    struct packet reply = {.window = packet->window, .kind = PACKET_FREED};
    bool is_revoked = context && context->error;
    if (packet->kind < PACKET_FIRST_REPLY && !is_revoked)
        am_send(sender, AM_WINDOW, &reply, sizeof reply, NULL, 0);
}

static void handle_freed(struct window *window, struct process *sender)
{
    int rank = group_rank_of(window->comm->group, sender);
    assert(rank != MPI_UNDEFINED);
    struct window_member *member = window_member(window, rank);
    member->freed_error = window_loss_error(window, rank);
    window->has_freed_member = true;
    origin_fail_operations(member);
    if (window->has_terminated_member)
        permit_update(window);
}

static void on_packet(struct process *sender, const void *bytes, size_t length)
{
    const struct packet *packet = bytes;
    struct packet whole;
    if (length == SHORT_PACKET_BYTES) {
        whole = (struct packet){0};
        packet = memcpy(&whole, bytes, SHORT_PACKET_BYTES);
        length = sizeof whole;
    }
    assert(length >= sizeof *packet);
    struct window *window = find_window(packet->window);
    if (!window) {
        reply_freed(sender, packet);
        return;
    }
    if (window->comm->messages->error || !process_is_live(sender) || packet->kind == PACKET_WAKE)
        return;
    assert(packet_is_well_formed(packet, length, window->comm->size));
    if (packet->kind == PACKET_FREED) {
        handle_freed(window, sender);
        return;
    }
    struct window_member *member = window_member(window, packet->rank);
    assert(member->process == sender);
    if (packet->kind >= PACKET_FIRST_REPLY)
        origin_handle_reply(member, packet);
    else if (packet->kind >= PACKET_FIRST_OF_PERMITS)
        permit_handle_packet(member, packet);
    else
        target_handle_packet(member, packet, length);
}

static void on_termination(UNUSED struct process_watcher *watcher, struct process *process)
{
    for (struct window *window = window_table; window; window = window->hh.next) {
        int rank = group_rank_of(window->comm->group, process);
        if (rank == MPI_UNDEFINED)
            continue;
        struct window_member *member = member_find(&window->members, rank);
        if (member) {
            origin_fail_operations(member);
            target_lose_origin(member);
        }
        window->has_terminated_member = true;
        permit_update(window);
        /* A fence that holds their packets may never end now. */
        MEMBERS_FOREACH (&window->members, origin)
            target_resume(origin);
    }
}

static void on_revocation(uint64_t id)
{
    struct window *window = find_window(id);
    if (!window)
        return;
    MEMBERS_FOREACH (&window->members, member) {
        origin_fail_operations(member);
        served_message_fail_all(member, MPIX_ERR_REVOKED);
    }
}

void rma_register_handlers(void)
{
    static struct process_watcher watcher = {.ended = on_termination};
    process_watch(library_engine, &watcher);
    static struct comm_observer observer = {.revoked = on_revocation};
    comm_add_observer(&observer);
    am_register(library_engine, AM_WINDOW, on_packet);
}
