#include "core/rma/permit_tree.h"

#include "core/engine/library_engine.h"
#include "core/rma/lock_permit.h"

#include <assert.h>

/* While the root recalls, it holds back new requests of the recalled kind, or the other kind could starve.
 * But one who uses a permit may be waiting for such a request, as in a barrier inside MPI_Win_lock_all, or
 * for its second exclusive lock. So after this time they are admitted, for some times as long. The time then
 * doubles.
 */
#define FIRST_HOLD_BACK MILLISECOND
enum { ADMISSION_PER_HOLD_BACK = 4 };

static enum permit_kind other_kind(enum permit_kind kind)
{
    return kind == PERMIT_EXCLUSIVE ? PERMIT_LOCK_ALL : PERMIT_EXCLUSIVE;
}

static bool is_wanted(struct window *window, enum permit_kind kind)
{
    PERMIT_CHILDREN_FOREACH (window, window->comm->rank, child)
        if (window_member(window, child)->permits.is_wanted[kind])
            return true;
    return window->permits.is_wanted[kind];
}

static bool is_subtree_idle(struct window *window)
{
    PERMIT_CHILDREN_FOREACH (window, window->comm->rank, child)
        if (window_member(window, child)->permits.count)
            return false;
    return !window->permits.is_used[window->permits.kind];
}

/* Serves the requests for the kind that this process has. A permit that is recalled already serves just the
 * requests that wait for it. */
static void admit(struct window *window)
{
    struct permits *permits = &window->permits;
    enum permit_kind kind = permits->kind;
    permits->is_used[kind] |= permits->is_wanted[kind];
    permits->is_wanted[kind] = false;
    PERMIT_CHILDREN_FOREACH (window, window->comm->rank, rank) {
        struct window_member *child = window_member(window, rank);
        if (!child->permits.is_wanted[kind])
            continue;
        child->permits.is_wanted[kind] = false;
        child->permits.count++;
        child->permits.is_recalled = permits->is_recalled;
        struct packet grant = {.kind = PACKET_PERMIT_GRANT, .value = kind, .count = permits->is_recalled};
        packet_send(child, grant, NULL, 0);
    }
}

static void recall_from_children(struct window *window)
{
    PERMIT_CHILDREN_FOREACH (window, window->comm->rank, rank) {
        struct window_member *child = window_member(window, rank);
        if (!child->permits.count || child->permits.is_recalled)
            continue;
        child->permits.is_recalled = true;
        packet_send(child, (struct packet){.kind = PACKET_PERMIT_RECALL}, NULL, 0);
    }
}

static void end_holding_back(struct timer *timer)
{
    struct window *window = container_of(timer, struct window, permits.hold_back_timer);
    struct permits *permits = &window->permits;
    permits->admits_until = progress_now(library_progress) + ADMISSION_PER_HOLD_BACK * permits->hold_back;
    permit_update(window);
}

static void admit_or_hold_back(struct window *window)
{
    struct permits *permits = &window->permits;
    if (permits->hold_back_timer.is_running || !is_wanted(window, permits->kind))
        return;
    if (progress_now(library_progress) < permits->admits_until) {
        admit(window);
        return;
    }
    permits->hold_back = permits->hold_back ? 2 * permits->hold_back : FIRST_HOLD_BACK;
    permits->hold_back_timer.expire = end_holding_back;
    progress_start_timer(library_progress, &permits->hold_back_timer, permits->hold_back);
}

static void advance_root(struct window *window)
{
    struct permits *permits = &window->permits;
    permits->is_recalled |= is_wanted(window, other_kind(permits->kind));
    while (permits->is_recalled && is_subtree_idle(window)) {
        permits->is_recalled = is_wanted(window, permits->kind);
        permits->kind = other_kind(permits->kind);
        permits->hold_back = 0;
        permits->admits_until = 0;
        progress_stop_timer(library_progress, &permits->hold_back_timer);
        admit(window);
    }
    if (permits->is_recalled) {
        recall_from_children(window);
        admit_or_hold_back(window);
    } else {
        admit(window);
    }
}

static void advance_below_root(struct window *window)
{
    struct permits *permits = &window->permits;
    struct window_member *parent = window_member(window, permit_tree_parent(window->comm->rank));
    if (permits->is_recalled)
        recall_from_children(window);
    else if (permits->count)
        admit(window);
    /* The requests go ahead of the return, so that the root knows of them when it changes the kind. */
    for (enum permit_kind kind = 0; kind < PERMIT_KINDS; kind++) {
        if (permits->is_requested[kind] || !is_wanted(window, kind))
            continue;
        permits->is_requested[kind] = true;
        packet_send(parent, (struct packet){.kind = PACKET_PERMIT_REQUEST, .value = kind}, NULL, 0);
    }
    if (permits->is_recalled && is_subtree_idle(window)) {
        struct packet packet = {.kind = PACKET_PERMIT_RETURN, .count = (uint64_t)permits->count};
        permits->count = 0;
        permits->is_recalled = false;
        packet_send(parent, packet, NULL, 0);
    }
}

void permit_tree_advance(struct window *window)
{
    if (window->comm->rank == 0)
        advance_root(window);
    else
        advance_below_root(window);
}

/* A return may cross a grant, which is why permits are counted. */
void permit_tree_note_packet(struct window_member *sender, const struct packet *packet)
{
    struct permits *permits = &sender->window->permits;
    if (packet->kind == PACKET_PERMIT_REQUEST) {
        sender->permits.is_wanted[packet->value] = true;
    } else if (packet->kind == PACKET_PERMIT_RETURN) {
        assert(packet->count <= (uint64_t)sender->permits.count);
        sender->permits.count -= (int)packet->count;
        sender->permits.is_recalled = sender->permits.count > 0;
    } else if (packet->kind == PACKET_PERMIT_RECALL) {
        assert(permits->count);
        permits->is_recalled = true;
    } else {
        assert(!permits->count || permits->kind == (enum permit_kind)packet->value);
        permits->kind = packet->value;
        permits->count++;
        permits->is_recalled = packet->count != 0;
        permits->is_requested[permits->kind] = false;
        admit(sender->window);
    }
}
