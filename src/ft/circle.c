#include "ft/circle.h"

#include "base/memory.h"
#include "base/probe.h"

#include <stdlib.h>
#include <utlist.h>

struct circle *circle_find(const struct node *node, uint64_t world)
{
    struct circle *circle;
    LL_SEARCH_SCALAR(node->circles, circle, world, world);
    return circle;
}

struct circle *circle_of(struct node *node, uint64_t world)
{
    struct circle *circle = circle_find(node, world);
    if (circle)
        return circle;
    circle = memory_allocate(sizeof *circle);
    *circle = (struct circle){.world = world, .target = RANKS_NONE};
    LL_APPEND(node->circles, circle);
    return circle;
}

void circle_destroy(struct node *node, struct circle *circle)
{
    LL_DELETE(node->circles, circle);
    ranks_clear(&circle->members);
    ranks_clear(&circle->ended);
    for (int fate = 0; fate < FATE_COUNT; fate++)
        ranks_clear(&circle->fates[fate]);
    free(circle);
}

void circle_forget_if_empty(struct node *node, struct circle *circle)
{
    if (!circle->members.total && !circle->ended.total && !circle->entered && !circle->census)
        circle_destroy(node, circle);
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
