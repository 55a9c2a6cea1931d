#include "ft/protocol/agreement_view.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

static uint32_t count_terminated_below(const struct agreement_view *view, uint32_t member)
{
    uint32_t low = 0, high = view->size;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (view->terminated[middle] < member)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The finalizer of splitmix64, so that different sets have different sums. */
static uint64_t scatter(uint32_t member)
{
    uint64_t bits = (member + UINT64_C(1)) * 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
}

bool agreement_view_contains(const struct agreement_view *view, uint32_t member)
{
    uint32_t index = count_terminated_below(view, member);
    return index < view->size && view->terminated[index] == member;
}

bool agreement_view_add(struct agreement_view *view, uint32_t member)
{
    if (agreement_view_contains(view, member))
        return false;
    uint32_t index = count_terminated_below(view, member);
    view->terminated = memory_resize(view->terminated, view->size + 1, sizeof *view->terminated);
    memmove(view->terminated + index + 1, view->terminated + index,
            (view->size - index) * sizeof *view->terminated);
    view->terminated[index] = member;
    view->size++;
    view->digest += scatter(member);
    return true;
}

void agreement_view_destroy(struct agreement_view *view)
{
    free(view->terminated);
}

uint32_t agreement_view_position(const struct agreement_view *view, uint32_t member)
{
    return member - count_terminated_below(view, member);
}

uint32_t agreement_view_member(const struct agreement_view *view, uint32_t position)
{
    /* terminated[i] - i live members come before terminated[i]. */
    uint32_t low = 0, high = view->size;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (view->terminated[middle] - middle <= position)
            low = middle + 1;
        else
            high = middle;
    }
    return position + low;
}

struct agreement_place agreement_view_place(const struct agreement_view *view, uint32_t member, uint32_t size,
                                            uint32_t fan_out)
{
    struct agreement_place place = {.live = size - view->size,
                                    .position = agreement_view_position(view, member)};
    if (place.live == 2) {
        place.first_child = 1 - place.position;
        place.child_count = 1;
        return place;
    }
    if (place.position > 0)
        place.parent = agreement_view_member(view, (place.position - 1) / fan_out);
    uint64_t first = (uint64_t)place.position * fan_out + 1;
    if (first < place.live) {
        place.first_child = (uint32_t)first;
        place.child_count = place.live - first < fan_out ? place.live - (uint32_t)first : fan_out;
    }
    return place;
}
