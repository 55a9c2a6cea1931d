#include "core/rma/lock_permit.h"

#include "core/progress/wait.h"
#include "core/rma/lost_member.h"
#include "core/rma/packet_lock.h"
#include "core/rma/permit_holder.h"
#include "core/rma/permit_recovery.h"
#include "core/rma/permit_tree.h"
#include "core/rma/window_wait_description.h"

static void advance(struct window *window)
{
    if (window->comm->messages->error)
        return;
    if (window->has_terminated_member)
        permit_recovery_advance(window);
    else
        permit_tree_advance(window);
    permit_holder_report(window);
}

void permit_update(struct window *window)
{
    const struct permits *permits = &window->permits;
    bool lock_waits =
        permits->is_wanted[PERMIT_EXCLUSIVE] || (permits->is_used[PERMIT_EXCLUSIVE] && !window->lock.writer);
    advance(window);
    if (lock_waits)
        packet_lock_serve_queue(window);
}

bool permit_use(struct window *window, enum permit_kind kind)
{
    struct permits *permits = &window->permits;
    if (permits->is_used[kind] || permits->is_wanted[kind] || permit_use_at_once(window, kind))
        return permits->is_used[kind];
    permits->is_wanted[kind] = true;
    /* For an exclusive lock, the caller is serving the queue already. */
    if (kind == PERMIT_EXCLUSIVE)
        advance(window);
    else
        permit_update(window);
    return permits->is_used[kind];
}

void permit_release_in_general(struct window *window, enum permit_kind kind)
{
    struct permits *permits = &window->permits;
    if (!permits->is_used[kind] && !permits->is_wanted[kind])
        return;
    permits->is_used[kind] = false;
    permits->is_wanted[kind] = false;
    permit_update(window);
}

struct permit_wait {
    struct window *window;
    int error;
};

static bool has_permit(void *subject)
{
    struct permit_wait *wait = subject;
    if (wait->window->permits.is_used[PERMIT_LOCK_ALL])
        return true;
    wait->error = window_check_all_can_serve(wait->window);
    return wait->error != MPI_SUCCESS;
}

static void describe_permit_wait(void *subject, struct wait_description *description)
{
    const struct window *window = ((const struct permit_wait *)subject)->window;
    int holder = permit_holder_find(window);
    if (holder >= 0)
        window_wait_add(description, WAIT_PEER_CALL, window, holder);
    else
        window_wait_add(description, WAIT_PEER_REPLY, window, permit_tree_parent(window->comm->rank));
}

int permit_wait_for_lock_all(struct window *window)
{
    static const struct wait_class class = {.is_over = has_permit, .describe = describe_permit_wait};
    struct permit_wait wait = {.window = window};
    if (window->has_terminated_member || !permit_use(window, PERMIT_LOCK_ALL))
        wait_until(library_progress, &class, &wait);
    if (wait.error)
        permit_release(window, PERMIT_LOCK_ALL);
    return wait.error;
}

void permit_handle_packet(struct window_member *sender, const struct packet *packet)
{
    if (packet->kind == PACKET_PERMIT_HOLDER)
        sender->permits.reported_holder[packet->value] = (int)packet->address;
    else if (packet->kind == PACKET_ASK_IF_CLEAR)
        sender->permits.awaits_answer[packet->value] = true;
    else if (packet->kind == PACKET_CLEAR)
        sender->permits.is_clear[packet->value] = true;
    else if (!sender->window->has_terminated_member)
        permit_tree_note_packet(sender, packet);
    permit_update(sender->window);
}
