#include "core/constructor/color_runs.h"

#include "base/memory.h"

#include <stdlib.h>

static int last_member(const struct color_run *run)
{
    return run->first + (run->count - 1) * run->stride;
}

static int64_t key_at(const struct color_run *run, int index)
{
    return run->first_key + (int64_t)index * run->key_step;
}

static bool has_steps(const struct color_run *run, int stride, int64_t key_step)
{
    return run->count == 1 || (run->stride == stride && run->key_step == key_step);
}

/* Makes `next` a part of `run` if it can be. */
static bool extend(struct color_run *run, const struct color_run *next)
{
    int stride = next->first - last_member(run);
    int64_t key_step = next->first_key - key_at(run, run->count - 1);
    if (run->color != next->color || key_step < -INT32_MAX || key_step > INT32_MAX ||
        !has_steps(run, stride, key_step) || !has_steps(next, stride, key_step))
        return false;
    run->stride = stride;
    run->key_step = (int32_t)key_step;
    run->count += next->count;
    return true;
}

void color_runs_merge(struct color_runs *table, const struct color_runs *later)
{
    if (!later->count)
        return;
    size_t total = table->count + later->count;
    struct color_run *runs = memory_resize(table->runs, total, sizeof *runs);
    /* From the end, so that it needs no third table. */
    size_t own_left = table->count;
    for (size_t later_left = later->count; later_left > 0;) {
        struct color_run *place = &runs[own_left + later_left - 1];
        if (own_left > 0 && runs[own_left - 1].color > later->runs[later_left - 1].color)
            *place = runs[--own_left];
        else
            *place = later->runs[--later_left];
    }
    size_t count = own_left > 0 ? own_left : 1;
    for (size_t i = count; i < total; i++)
        if (!extend(&runs[count - 1], &runs[i]))
            runs[count++] = runs[i];
    *table = (struct color_runs){.runs = runs, .count = count};
}

void color_runs_add(struct color_runs *table, uint64_t color, int member, int key)
{
    struct color_run run = {.color = color, .first = member, .stride = 1, .count = 1, .first_key = key};
    color_runs_merge(table, &(struct color_runs){.runs = &run, .count = 1});
}

/* How many members of the run come before this number. */
static int count_before(const struct color_run *run, int member)
{
    if (member <= run->first)
        return 0;
    return member > last_member(run) ? run->count : (member - run->first - 1) / run->stride + 1;
}

/* Returns how many there are. They are copied unless `selected` is NULL. */
static size_t select_runs(const struct color_runs *table, int first, int end, struct color_run *selected)
{
    size_t count = 0;
    for (size_t start = 0, stop = 0; start < table->count; start = stop) {
        bool is_wanted = false;
        for (; stop < table->count && table->runs[stop].color == table->runs[start].color; stop++)
            is_wanted |= count_before(&table->runs[stop], first) < count_before(&table->runs[stop], end);
        for (size_t i = start; is_wanted && i < stop; i++, count++)
            if (selected)
                selected[count] = table->runs[i];
    }
    return count;
}

struct color_runs color_runs_select(const struct color_runs *table, int first, int end)
{
    struct color_runs selected = {.count = select_runs(table, first, end, NULL)};
    selected.runs = memory_zeroed(selected.count, sizeof *selected.runs);
    select_runs(table, first, end, selected.runs);
    return selected;
}

void color_runs_clear(struct color_runs *table)
{
    free(table->runs);
    *table = (struct color_runs){0};
}

int color_runs_count_members(const struct color_runs *table, uint64_t color)
{
    int count = 0;
    for (size_t i = 0; i < table->count; i++)
        if (table->runs[i].color == color)
            count += table->runs[i].count;
    return count;
}

/* What is left of a run, in the order of the new group. So here the stride may be negative, and the step of
 * the keys is not. */
struct ordered_run {
    int rank, stride, count;
    int key, key_step;
};

static bool precedes(int64_t key, int rank, const struct ordered_run *other)
{
    return key != other->key ? key < other->key : rank < other->rank;
}

static bool starts_before(const struct ordered_run *run, const struct ordered_run *other)
{
    return precedes(run->key, run->rank, other);
}

/* The child of a node of a binary heap that starts first; `count` or more if it has none. */
static size_t first_child(const struct ordered_run *heap, size_t count, size_t node)
{
    size_t child = 2 * node + 1;
    return child + 1 < count && starts_before(&heap[child + 1], &heap[child]) ? child + 1 : child;
}

static void sift_down(struct ordered_run *heap, size_t count, size_t node)
{
    struct ordered_run moved = heap[node];
    for (size_t child;
         (child = first_child(heap, count, node)) < count && starts_before(&heap[child], &moved);
         node = child)
        heap[node] = heap[child];
    heap[node] = moved;
}

static size_t list_runs(const struct color_runs *table, uint64_t color, int offset, int size,
                        struct ordered_run *list)
{
    size_t count = 0;
    for (size_t i = 0; i < table->count; i++) {
        const struct color_run *run = &table->runs[i];
        int first = count_before(run, offset);
        int end = count_before(run, offset + size);
        if (run->color != color || first == end)
            continue;
        int start = run->key_step < 0 ? end - 1 : first;
        list[count++] = (struct ordered_run){.rank = run->first + start * run->stride - offset,
                                             .stride = run->key_step < 0 ? -run->stride : run->stride,
                                             .count = end - first,
                                             .key = (int)key_at(run, start),
                                             .key_step = abs(run->key_step)};
    }
    return count;
}

struct member_list color_runs_order(const struct color_runs *table, uint64_t color,
                                    const struct member_list *group, int offset)
{
    struct ordered_run *heap = memory_zeroed(table->count, sizeof *heap);
    size_t count = list_runs(table, color, offset, group->size, heap);
    for (size_t node = count / 2; node-- > 0;)
        sift_down(heap, count, node);
    struct member_list members = {0};
    while (count > 0) {
        struct ordered_run *run = &heap[0];
        size_t next = first_child(heap, count, 0);
        int last = run->count - 1;
        if (last == 0 || next >= count ||
            precedes(run->key + (int64_t)last * run->key_step, run->rank + last * run->stride, &heap[next])) {
            member_list_append_slice(&members, group, run->rank, run->stride, run->count);
            *run = heap[--count];
        } else {
            member_list_append(&members, member_list_at(group, run->rank));
            run->rank += run->stride;
            run->key += run->key_step;
            run->count--;
        }
        sift_down(heap, count, 0);
    }
    free(heap);
    return members;
}
