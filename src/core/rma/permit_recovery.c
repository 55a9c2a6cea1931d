#include "core/rma/permit_recovery.h"

#include "core/rma/lost_member.h"
#include "core/rma/permit_tree.h"

static bool has_exclusive_permit(const struct window *window)
{
    return window->permits.count && window->permits.kind == PERMIT_EXCLUSIVE;
}

/* Asks the member, unless it has been asked. It answers only when that is so. */
static bool says_clear(struct window_member *member, enum permit_scope scope)
{
    if (!member->permits.is_asked[scope])
        packet_send(member, (struct packet){.kind = PACKET_ASK_IF_CLEAR, .value = scope}, NULL, 0);
    member->permits.is_asked[scope] = true;
    return member->permits.is_clear[scope];
}

static bool is_subtree_clear(struct window *window, int top)
{
    bool is_clear = true;
    for (int rank = top; rank < permit_tree_end(window, top);) {
        if (rank == window->comm->rank) {
            is_clear &= !window->permits.is_used[PERMIT_LOCK_ALL];
            rank++;
        } else if (window_has_lost(window, rank)) {
            rank++;
        } else {
            is_clear &= says_clear(window_member(window, rank), SCOPE_SUBTREE);
            rank = permit_tree_end(window, rank);
        }
    }
    return is_clear;
}

static bool is_window_clear(struct window *window)
{
    for (int rank = window->comm->rank; rank != 0;) {
        rank = permit_tree_parent(rank);
        if (!window_has_lost(window, rank))
            return says_clear(window_member(window, rank), SCOPE_WINDOW);
    }
    return is_subtree_clear(window, 0);
}

static bool is_answer_awaited(const struct window *window, enum permit_scope scope)
{
    MEMBERS_FOREACH (&window->members, member)
        if (member->permits.awaits_answer[scope])
            return true;
    return false;
}

static void answer(struct window *window, enum permit_scope scope)
{
    MEMBERS_FOREACH (&window->members, member) {
        if (member->permits.awaits_answer[scope])
            packet_send(member, (struct packet){.kind = PACKET_CLEAR, .value = scope}, NULL, 0);
        member->permits.awaits_answer[scope] = false;
    }
}

void permit_recovery_advance(struct window *window)
{
    struct permits *permits = &window->permits;
    bool is_needed = permits->is_wanted[PERMIT_EXCLUSIVE] || is_answer_awaited(window, SCOPE_WINDOW);
    if (has_exclusive_permit(window) || (is_needed && is_window_clear(window))) {
        permits->kind = PERMIT_EXCLUSIVE;
        permits->count = 1;
        permits->is_recalled = false;
        permits->is_used[PERMIT_EXCLUSIVE] |= permits->is_wanted[PERMIT_EXCLUSIVE];
        permits->is_wanted[PERMIT_EXCLUSIVE] = false;
        answer(window, SCOPE_WINDOW);
        answer(window, SCOPE_SUBTREE);
    } else if (is_answer_awaited(window, SCOPE_SUBTREE) && is_subtree_clear(window, window->comm->rank)) {
        answer(window, SCOPE_SUBTREE);
    }
}
