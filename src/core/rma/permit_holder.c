#include "core/rma/permit_holder.h"

#include "core/rma/lock_permit.h"
#include "core/rma/lost_member.h"
#include "core/rma/permit_tree.h"

/* A holder is a rank plus one, or 0 for none. */

static int own_holder(const struct window *window)
{
    if (window->permits.is_used[PERMIT_LOCK_ALL])
        return window->comm->rank + 1;
    return window->lock.writer ? window->lock.writer->rank + 1 : 0;
}

static int find_holder(const struct window *window, enum permit_scope scope)
{
    int self = window->comm->rank;
    if (window->permits.reports_own_use)
        return own_holder(window);
    MEMBERS_FOREACH (&window->members, member) {
        const int *reported = member->permits.reported_holder;
        int holder = reported[SCOPE_SUBTREE] ? reported[SCOPE_SUBTREE] : reported[SCOPE_WINDOW];
        bool is_below = member->rank > self && member->rank < permit_tree_end(window, self);
        if (holder && (is_below || scope == SCOPE_WINDOW) && !window_has_lost(window, member->rank))
            return holder;
    }
    return 0;
}

int permit_holder_find(const struct window *window)
{
    return find_holder(window, SCOPE_WINDOW) - 1;
}

static bool is_waiting(const struct window_member *member, enum permit_scope scope)
{
    const struct window *window = member->window;
    if (window->has_terminated_member)
        return member->permits.awaits_answer[scope];
    if (scope == SCOPE_WINDOW)
        return member->permits.is_wanted[PERMIT_EXCLUSIVE] || member->permits.is_wanted[PERMIT_LOCK_ALL];
    int self = window->comm->rank;
    return window->permits.is_recalled && self != 0 && member->rank == permit_tree_parent(self);
}

static void begin_reporting(struct timer *timer)
{
    struct window *window = container_of(timer, struct window, permits.report_timer);
    window->permits.reports_own_use = true;
    permit_update(window);
}

static void time_own_use(struct window *window)
{
    struct permits *permits = &window->permits;
    bool is_in_the_way = window->has_terminated_member
                             ? permits->is_used[PERMIT_LOCK_ALL]
                             : permits->is_recalled && permits->is_used[permits->kind];
    permits->reports_own_use &= is_in_the_way && own_holder(window);
    permits->report_timer.expire = begin_reporting;
    if (!is_in_the_way)
        progress_stop_timer(library_progress, &permits->report_timer);
    else if (!permits->reports_own_use && !permits->report_timer.is_running)
        progress_start_timer(library_progress, &permits->report_timer, LOCK_HOLDER_REPORT_DELAY);
}

void permit_holder_report(struct window *window)
{
    time_own_use(window);
    for (enum permit_scope scope = 0; scope < PERMIT_SCOPES; scope++) {
        int found = find_holder(window, scope);
        MEMBERS_FOREACH (&window->members, member) {
            int holder = found && is_waiting(member, scope) ? found : 0;
            if (holder == member->permits.told_holder[scope])
                continue;
            member->permits.told_holder[scope] = holder;
            struct packet report = {
                .kind = PACKET_PERMIT_HOLDER, .value = scope, .address = (uint64_t)holder};
            packet_send(member, report, NULL, 0);
        }
    }
}
