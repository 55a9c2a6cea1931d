#include "ft/circle.h"

#include "base/memory.h"
#include "base/probe.h"

#include <stdlib.h>
#include <utlist.h>

struct circle *circle_find(const struct node *node, uint64_t world)
{
    struct circle *circle;
    LL_SEARCH_SCALAR(node->circles, circle, world, world);
    if (!circle)
        HASH_FIND(hh, node->remembered, &world, sizeof world, circle);
    return circle;
}

static void remember(struct node *node, struct circle *circle)
{
    circle->target = RANKS_NONE;
    circle->suspects = false;
    circle->forget_at = node->now + node_news_lifetime(node);
    HASH_ADD(hh, node->remembered, world, sizeof circle->world, circle);
}

static void destroy(struct circle *circle)
{
    ranks_clear(&circle->members);
    ranks_clear(&circle->ended);
    for (int fate = 0; fate < FATE_COUNT; fate++)
        ranks_clear(&circle->fates[fate]);
    free(circle);
}

struct circle *circle_of(struct node *node, uint64_t world)
{
    struct circle *circle = circle_find(node, world);
    if (circle)
        return circle;
    circle = memory_zeroed(1, sizeof *circle);
    circle->world = world;
    remember(node, circle);
    return circle;
}

void circle_add_members(struct node *node, struct circle *circle, struct run ranks)
{
    if (!circle->members.total) {
        HASH_DEL(node->remembered, circle);
        LL_APPEND(node->circles, circle);
    }
    ranks_add(&circle->members, ranks.first, ranks.end);
}

/* A process that was declared silent may wake at any time, and must then be refused. */
static bool is_needed_for_good(const struct circle *circle)
{
    return circle->is_linked || circle->entered || circle->fates[FATE_SILENT].total;
}

void circle_remove_member(struct node *node, struct circle *circle, uint32_t rank)
{
    if (!ranks_contain(&circle->members, rank))
        return;
    ranks_remove(&circle->members, rank);
    if (circle->members.total)
        return;
    LL_DELETE(node->circles, circle);
    ranks_clear(&circle->members);
    if (circle->ended.total || is_needed_for_good(circle))
        remember(node, circle);
    else
        destroy(circle);
}

void circles_forget_old(struct node *node)
{
    while (node->remembered && node->remembered->forget_at <= node->now) {
        struct circle *oldest = node->remembered;
        HASH_DEL(node->remembered, oldest); // NOLINT(*Malloc): the table is freed with its last entry only
        if (is_needed_for_good(oldest))
            remember(node, oldest);
        else
            destroy(oldest);
    }
}

void circles_destroy(struct node *node)
{
    struct circle *circle = node->remembered, *next;
    HASH_CLEAR(hh, node->remembered);
    for (; circle; circle = next) {
        next = circle->hh.next;
        destroy(circle);
    }
    LL_FOREACH_SAFE (node->circles, circle, next)
        destroy(circle);
    node->circles = NULL;
}

static uint32_t first_live(const struct circle *circle, uint32_t from)
{
    for (;;) {
        uint32_t member = ranks_next_inside(&circle->members, from);
        if (member == RANKS_NONE)
            return member;
        from = ranks_next_outside(&circle->ended, member);
        if (from == member)
            return member;
    }
}

uint32_t circle_next_live(const struct circle *circle, uint32_t from)
{
    uint32_t rank = first_live(circle, from);
    return rank == RANKS_NONE ? first_live(circle, 0) : rank;
}

static void tell_of_members(struct node *node, const struct circle *circle, struct run ranks, enum fate fate)
{
    if (circle->is_parting && fate_is_failure(fate))
        fate = FATE_LEFT;
    for (uint32_t first; (first = ranks_next_inside(&circle->members, ranks.first)) < ranks.end;) {
        uint32_t end = ranks_next_outside(&circle->members, first);
        ranks.first = end < ranks.end ? end : ranks.end;
        node->setup.driver->ended(node, circle->world, (struct run){first, ranks.first}, fate);
        for (uint32_t rank = first; probe_event_hook && fate_is_failure(fate) && rank < ranks.first; rank++)
            probe_event(
                (struct event){EVENT_LEARN_FAILURE, circle_member(circle, rank), node->informant, 0, fate});
    }
}

static void note_silence(const struct node *node, struct circle *circle, struct run ranks)
{
    if (!circle->lately_silent.count || ranks.first < circle->lately_silent.lowest)
        circle->lately_silent.lowest = ranks.first;
    circle->lately_silent.count += ranks.end - ranks.first;
    circle->lately_silent.until = node->setup.timeout == NEVER ? 0 : node->now + 2 * node->setup.timeout;
}

bool circle_note_fate(struct node *node, struct circle *circle, struct run ranks, enum fate fate)
{
    bool any = false;
    for (struct run gap; gap = ranks_next_gap(&circle->ended, ranks.first, ranks.end), gap.first < gap.end;) {
        ranks_add(&circle->ended, gap.first, gap.end);
        ranks_add(&circle->fates[fate], gap.first, gap.end);
        if (fate == FATE_SILENT)
            note_silence(node, circle, gap);
        if (!node->over)
            tell_of_members(node, circle, gap, fate);
        any = node->membership_changed = true;
    }
    return any;
}

uint32_t circle_stride(uint32_t size)
{
    for (uint32_t stride = (uint32_t)(size * 0.382) + 1;; stride++) {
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

void node_say(struct node *node, enum datagram_kind kind, struct process_id to, int64_t value,
              struct process_id subject, unsigned flags)
{
    struct datagram datagram;
    datagram.kind = (uint16_t)kind;
    datagram.flags = (uint16_t)(flags | (node->leaving ? DATAGRAM_LEAVING : 0));
    datagram.fact_count = 0;
    datagram.from = node->setup.self;
    datagram.to = to;
    datagram.subject = subject;
    datagram.value = value;
    node->setup.driver->send(node, &datagram);
}

void node_answer(struct node *node, const struct datagram *question, enum datagram_kind kind)
{
    node_say(node, kind, question->from, question->value, question->subject, 0);
}

void node_expel(struct node *node, enum expulsion why)
{
    if (node->leaving)
        return;
    node->over = node->leaving = true;
    node->setup.driver->expelled(node, why);
}
