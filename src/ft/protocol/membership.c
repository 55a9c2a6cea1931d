#include "ft/protocol/membership.h"

#include "base/hash_table.h"
#include "base/memory.h"
#include "base/tracepoint.h"

#include <stdlib.h>
#include <utlist.h>

struct membership *membership_find(const struct node *node, uint64_t world)
{
    struct membership *membership;
    LL_SEARCH_SCALAR(node->memberships, membership, world, world);
    if (!membership)
        HASH_FIND(hh, node->remembered, &world, sizeof world, membership);
    return membership;
}

static void remember(struct node *node, struct membership *membership)
{
    membership->target = RANK_NONE;
    membership->suspects = false;
    membership->forget_at = node->now + node_news_lifetime(node);
    HASH_ADD(hh, node->remembered, world, sizeof membership->world, membership);
}

static void destroy(struct membership *membership)
{
    rank_set_clear(&membership->members);
    rank_set_clear(&membership->terminated);
    rank_set_clear(&membership->done);
    struct terminated_ranks *entry, *next;
    LL_FOREACH_SAFE (membership->by_cause, entry, next) {
        rank_set_clear(&entry->ranks);
        free(entry);
    }
    free(membership);
}

struct membership *membership_of(struct node *node, uint64_t world)
{
    struct membership *membership = membership_find(node, world);
    if (membership)
        return membership;
    membership = memory_zeroed(1, sizeof *membership);
    membership->world = world;
    remember(node, membership);
    return membership;
}

void membership_add_members(struct node *node, struct membership *membership, struct rank_range ranks)
{
    if (!membership->members.total) {
        HASH_DEL(node->remembered, membership);
        LL_APPEND(node->memberships, membership);
    }
    rank_set_add(&membership->members, ranks.first, ranks.end);
}

/* A process that was declared silent may wake at any time, and must then be refused. */
static bool is_needed_forever(const struct membership *membership)
{
    return membership->is_in_connection_graph || membership->entered || membership->has_fenced;
}

void membership_remove_member(struct node *node, struct membership *membership, uint32_t rank)
{
    if (!rank_set_contains(&membership->members, rank))
        return;
    rank_set_remove(&membership->members, rank);
    if (membership->members.total)
        return;
    LL_DELETE(node->memberships, membership);
    rank_set_clear(&membership->members);
    if (membership->terminated.total || is_needed_forever(membership))
        remember(node, membership);
    else
        destroy(membership);
}

void memberships_forget_old(struct node *node)
{
    while (node->remembered && node->remembered->forget_at <= node->now) {
        struct membership *oldest = node->remembered;
        HASH_DEL(node->remembered, oldest); // NOLINT(*Malloc): the table is freed with its last entry only
        if (is_needed_forever(oldest))
            remember(node, oldest);
        else
            destroy(oldest);
    }
}

void memberships_destroy(struct node *node)
{
    HASH_DESTROY_ALL(node->remembered, destroy);
    struct membership *membership, *next;
    LL_FOREACH_SAFE (node->memberships, membership, next)
        destroy(membership);
    node->memberships = NULL;
}

static uint32_t first_live(const struct membership *membership, uint32_t from)
{
    for (;;) {
        uint32_t member = rank_set_next_inside(&membership->members, from);
        if (member == RANK_NONE)
            return member;
        from = rank_set_next_outside(&membership->terminated, member);
        if (from == member)
            return member;
    }
}

uint32_t membership_next_live(const struct membership *membership, uint32_t from)
{
    uint32_t rank = first_live(membership, from);
    return rank == RANK_NONE ? first_live(membership, 0) : rank;
}

/* The `value` of a learn-failure event in the event log. */
enum { LOGGED_CRASH = 1, LOGGED_SILENCE = 2 };

static void notify_driver(struct node *node, const struct membership *membership, struct rank_range ranks,
                          enum termination_cause cause)
{
    if (membership->is_disconnecting && termination_is_failure(cause))
        cause = TERMINATION_IN_SCOPE;
    for (uint32_t first; (first = rank_set_next_inside(&membership->members, ranks.first)) < ranks.end;) {
        uint32_t end = rank_set_next_outside(&membership->members, first);
        ranks.first = end < ranks.end ? end : ranks.end;
        node->setup.driver->terminated(node, membership->world, (struct rank_range){first, ranks.first},
                                       cause);
        for (uint32_t rank = first; trace_event_hook && termination_is_failure(cause) && rank < ranks.first;
             rank++)
            trace_event((struct event){EVENT_LEARN_FAILURE, membership_member(membership, rank),
                                       node->informant, 0,
                                       termination_needs_fence(cause) ? LOGGED_SILENCE : LOGGED_CRASH});
    }
}

static void record_silence(const struct node *node, struct membership *membership, struct rank_range ranks)
{
    membership->has_fenced = true;
    if (!membership->lately_silent.count || ranks.first < membership->lately_silent.lowest)
        membership->lately_silent.lowest = ranks.first;
    membership->lately_silent.count += ranks.end - ranks.first;
    int64_t sweeps = 4 * node_sweep_time(node->setup.size);
    membership->lately_silent.until =
        node->setup.timeout == NEVER ? 0 : node->now + 2 * node->setup.timeout + sweeps;
}

static struct rank_set *ranks_with_cause(struct membership *membership, enum termination_cause cause)
{
    struct terminated_ranks *entry;
    LL_SEARCH_SCALAR(membership->by_cause, entry, cause, cause);
    if (!entry) {
        entry = memory_zeroed(1, sizeof *entry);
        entry->cause = cause;
        LL_PREPEND(membership->by_cause, entry);
    }
    return &entry->ranks;
}

bool membership_set_terminated(struct node *node, struct membership *membership, struct rank_range ranks,
                               enum termination_cause cause)
{
    bool any = false;
    struct rank_range gap = rank_set_next_gap(&membership->terminated, ranks.first, ranks.end);
    for (; gap.first < gap.end; gap = rank_set_next_gap(&membership->terminated, gap.end, ranks.end)) {
        rank_set_add(&membership->terminated, gap.first, gap.end);
        rank_set_add(ranks_with_cause(membership, cause), gap.first, gap.end);
        if (termination_needs_fence(cause))
            record_silence(node, membership, gap);
        if (membership == node->memberships && termination_is_failure(cause))
            node->last_failed = membership_member(membership, gap.first);
        if (!node->is_terminating)
            notify_driver(node, membership, gap, cause);
        node->membership_changed = true;
        any = true;
    }
    return any;
}

void membership_set_done(struct node *node, struct process_id process)
{
    struct membership *membership = membership_find(node, process.world);
    if (membership)
        rank_set_add(&membership->done, (uint32_t)process.rank, (uint32_t)process.rank + 1);
}

uint32_t membership_stride(uint32_t size)
{
    /* Steps of this share of a ring spread most evenly. A step that is coprime to the size visits every rank.
     */
    const double golden_section = 0.382;
    for (uint32_t stride = (uint32_t)(size * golden_section) + 1;; stride++) {
        uint32_t a = stride, b = size;
        while (b) {
            uint32_t rest = a % b;
            a = b;
            b = rest;
        }
        if (a == 1)
            return stride;
    }
}

enum termination_cause membership_termination_of(const struct node *node, struct process_id process)
{
    const struct membership *membership = membership_find(node, process.world);
    if (!membership)
        return TERMINATION_NONE;
    for (const struct terminated_ranks *entry = membership->by_cause; entry; entry = entry->next)
        if (rank_set_contains(&entry->ranks, (uint32_t)process.rank))
            return entry->cause;
    return TERMINATION_NONE;
}

uint32_t membership_count_live(const struct membership *membership)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < membership->members.run_count; i++) {
        struct rank_range run = membership->members.runs[i];
        struct rank_range live = rank_set_next_gap(&membership->terminated, run.first, run.end);
        for (; live.first < live.end; live = rank_set_next_gap(&membership->terminated, live.end, run.end))
            count += live.end - live.first;
    }
    return count;
}
