#include "core/group/member_list.h"

#include "base/memory.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

/* Up to this many ranges a scan is faster than an index. */
enum { SCAN_LIMIT = 16 };
/* Any two ranks have a stride. Were those of such short ranges counted, a search in a list of no particular
 * order would have to try thousands. So their members are indexed one by one. */
enum { MIN_INDEXED_RANGE = 8 };

void member_list_append(struct member_list *list, struct process_id id)
{
    assert(!list->index && id.rank <= INT32_MAX);
    int position = list->size++;
    struct member_range *last = list->range_count ? &list->ranges[list->range_count - 1] : NULL;
    if (last && last->world == id.world) {
        int distance = (int)id.rank - (int)member_range_at(last, position - 1).rank;
        if (distance != 0 && (last->count == 1 || distance == last->stride)) {
            last->stride = distance;
            last->count++;
            return;
        }
    }
    if (!list->ranges || list->range_count == list->range_capacity) {
        list->range_capacity += list->range_capacity / 2 + 1;
        list->ranges = memory_resize(list->ranges, (size_t)list->range_capacity, sizeof *list->ranges);
    }
    list->ranges[list->range_count++] = (struct member_range){
        .world = id.world, .first = (int32_t)id.rank, .stride = 1, .count = 1, .position = position};
}

void member_list_append_range(struct member_list *list, struct process_id first, int stride, int count)
{
    /* Up to three go in one by one, until the last range has this stride. */
    for (int done = 0; done < count;) {
        int rank = (int)first.rank + done++ * stride;
        member_list_append(list, (struct process_id){.world = first.world, .rank = (uint64_t)rank});
        struct member_range *last = &list->ranges[list->range_count - 1];
        if (last->stride == stride) {
            last->count += count - done;
            list->size += count - done;
            return;
        }
    }
}

void member_list_append_slice(struct member_list *list, const struct member_list *from, int first, int stride,
                              int count)
{
    for (int done = 0; done < count;) {
        int position = first + done * stride;
        const struct member_range *range = member_list_range_at(from, position);
        int limit = stride > 0 ? member_range_end(range) - 1 : range->position;
        int in_range = (limit - position) / stride + 1;
        int taken = in_range < count - done ? in_range : count - done;
        member_list_append_range(list, member_range_at(range, position),
                                 taken > 1 ? range->stride * stride : 1, taken);
        done += taken;
    }
}

void member_list_append_all(struct member_list *list, const struct member_list *from)
{
    member_list_append_slice(list, from, 0, 1, from->size);
}

void member_list_clear(struct member_list *list)
{
    free(list->ranges);
    free(list->index);
    *list = (struct member_list){0};
}

const struct member_range *member_list_range_at(const struct member_list *list, int position)
{
    assert(position >= 0 && position < list->size);
    int low = 0;
    int high = list->range_count - 1;
    while (low < high) {
        int middle = low + (high - low) / 2;
        if (member_range_end(&list->ranges[middle]) <= position)
            low = middle + 1;
        else
            high = middle;
    }
    return &list->ranges[low];
}

static int find_in_range(const struct member_range *range, struct process_id id)
{
    if (id.world != range->world || id.rank > INT32_MAX)
        return MEMBER_NOT_FOUND;
    int distance = (int)id.rank - range->first;
    int steps = range->stride == 1 ? distance : distance / range->stride;
    bool is_member = steps >= 0 && steps < range->count && steps * range->stride == distance;
    return is_member ? range->position + steps : MEMBER_NOT_FOUND;
}

int member_list_scan(const struct member_list *list, struct process_id id)
{
    int position = MEMBER_NOT_FOUND;
    for (int i = 0; i < list->range_count && position == MEMBER_NOT_FOUND; i++)
        position = find_in_range(&list->ranges[i], id);
    return position;
}

/* A long range, or one member of a short one. */
struct index_entry {
    int range;
    int lowest_rank;
};

/* The entries are sorted by these fields. Ranges with the same world, step and residue cannot interleave,
 * since they would share a member. So of those only the last that starts at or below a rank can hold it. */
struct index_key {
    uint64_t world;
    int64_t step; /* the stride, without its sign */
    int64_t residue;
    int64_t lowest_rank;
};

struct member_index {
    int count;
    struct index_entry entries[];
};

static struct index_key key_of(const struct member_list *list, const struct index_entry *entry)
{
    const struct member_range *range = &list->ranges[entry->range];
    int step = range->count < MIN_INDEXED_RANGE ? 1 : abs(range->stride);
    return (struct index_key){.world = range->world,
                              .step = step,
                              .residue = step == 1 ? 0 : entry->lowest_rank % step,
                              .lowest_rank = entry->lowest_rank};
}

static int compare_keys(struct index_key a, struct index_key b)
{
    if (a.world != b.world)
        return a.world < b.world ? -1 : 1;
    if (a.step != b.step)
        return a.step < b.step ? -1 : 1;
    if (a.residue != b.residue)
        return a.residue < b.residue ? -1 : 1;
    return (a.lowest_rank > b.lowest_rank) - (a.lowest_rank < b.lowest_rank);
}

static int compare_entries(const void *a, const void *b, void *list)
{
    return compare_keys(key_of(list, a), key_of(list, b));
}

static void make_index(struct member_list *list)
{
    size_t count = 0;
    for (int i = 0; i < list->range_count; i++)
        count += list->ranges[i].count < MIN_INDEXED_RANGE ? (size_t)list->ranges[i].count : 1;
    struct member_index *index = memory_zeroed(1, sizeof *index + count * sizeof *index->entries);
    for (int i = 0; i < list->range_count; i++) {
        const struct member_range *range = &list->ranges[i];
        int last = range->first + (range->count - 1) * range->stride;
        if (range->count >= MIN_INDEXED_RANGE)
            index->entries[index->count++] = (struct index_entry){i, range->stride > 0 ? range->first : last};
        else
            for (int j = 0; j < range->count; j++)
                index->entries[index->count++] = (struct index_entry){i, range->first + j * range->stride};
    }
    qsort_r(index->entries, count, sizeof *index->entries, compare_entries, list);
    list->index = index;
}

/* The first entry from `low` on that comes after the key. */
static int first_after(const struct member_list *list, int low, struct index_key key)
{
    int high = list->index->count;
    while (low < high) {
        int middle = low + (high - low) / 2;
        if (compare_keys(key_of(list, &list->index->entries[middle]), key) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

int member_list_find(const struct member_list *list, struct process_id id)
{
    if (list->range_count <= SCAN_LIMIT)
        return member_list_scan(list, id);
    if (!list->index)
        make_index((struct member_list *)list);
    const struct index_entry *entries = list->index->entries;
    int position = MEMBER_NOT_FOUND;
    /* `start` is the first entry of each step that the world has. */
    int start = first_after(list, 0, (struct index_key){.world = id.world});
    while (position == MEMBER_NOT_FOUND && start < list->index->count) {
        struct index_key key = key_of(list, &entries[start]);
        if (key.world != id.world)
            break;
        key.residue = (int64_t)(id.rank % (uint64_t)key.step);
        key.lowest_rank = (int64_t)id.rank;
        int after = first_after(list, start, key);
        if (after > start)
            position = find_in_range(&list->ranges[entries[after - 1].range], id);
        key.residue = key.step;
        if (position == MEMBER_NOT_FOUND)
            start = first_after(list, after, key);
    }
    return position;
}

void member_list_add_spans(const struct member_list *list, struct process_span **spans, size_t *count)
{
    size_t total = *count;
    for (int i = 0; i < list->range_count; i++)
        total += abs(list->ranges[i].stride) == 1 ? 1 : (size_t)list->ranges[i].count;
    *spans = memory_resize(*spans, total, sizeof **spans);
    for (int i = 0; i < list->range_count; i++) {
        const struct member_range *range = &list->ranges[i];
        if (abs(range->stride) == 1) {
            int lowest = range->stride > 0 ? range->first : range->first - range->count + 1;
            (*spans)[(*count)++] =
                (struct process_span){range->world, (uint32_t)lowest, (uint32_t)range->count};
            continue;
        }
        for (int position = range->position; position < member_range_end(range); position++)
            (*spans)[(*count)++] = process_span_of(member_range_at(range, position));
    }
}

bool member_list_equal(const struct member_list *a, const struct member_list *b)
{
    return a->range_count == b->range_count &&
           (a->range_count == 0 || memcmp(a->ranges, b->ranges, a->range_count * sizeof *a->ranges) == 0);
}
