#include "core/coll/host_tree.h"

#include "base/locality.h"
#include "base/memory.h"

#include <stdlib.h>

enum level { WITHIN_CACHE, WITHIN_NODE, WITHIN_HOST };

/* The tree grows from the leaves. */
struct builder {
    const uint32_t *localities;
    int fan_in, self;
    int *orphans; /* the ranks that have no parent yet, sorted by locality */
    int orphan_count;
    int *children; /* of this member */
    int child_count;
    int parent;
};

static int compare_by_locality(const void *a, const void *b, void *context)
{
    const uint32_t *localities = context;
    int first = *(const int *)a;
    int second = *(const int *)b;
    if (localities[first] != localities[second])
        return localities[first] < localities[second] ? -1 : 1;
    return first - second;
}

static bool are_together(const struct builder *builder, enum level level, int first_index, int second_index)
{
    uint32_t first = builder->localities[builder->orphans[first_index]];
    uint32_t second = builder->localities[builder->orphans[second_index]];
    if (level == WITHIN_CACHE)
        return first == second;
    return level == WITHIN_HOST || locality_node(first) == locality_node(second);
}

static void make_group(struct builder *builder, int first, int end)
{
    int leader = builder->orphans[first];
    for (int i = first + 1; i < end; i++) {
        if (leader == builder->self)
            builder->children[builder->child_count++] = builder->orphans[i];
        if (builder->orphans[i] == builder->self)
            builder->parent = leader;
    }
}

/* Cuts the orphans that are together at this level into even groups, whose leaders remain. Returns whether
 * any has got a parent. */
static bool make_groups(struct builder *builder, enum level level)
{
    int count = builder->orphan_count;
    builder->orphan_count = 0;
    for (int first = 0, end = 0; first < count; first = end) {
        while (end < count && are_together(builder, level, first, end))
            end++;
        int size = end - first;
        int groups = (size + builder->fan_in - 1) / builder->fan_in;
        for (int group = 0; group < groups; group++) {
            int leader_index = first + size * group / groups;
            make_group(builder, leader_index, first + size * (group + 1) / groups);
            builder->orphans[builder->orphan_count++] = builder->orphans[leader_index];
        }
    }
    return builder->orphan_count < count;
}

static void build(struct host_tree *tree, const uint32_t *localities, int fan_in)
{
    int size = tree->host.size;
    struct builder builder = {.localities = localities,
                              .fan_in = fan_in,
                              .self = tree->host.rank,
                              .orphans = memory_zeroed((size_t)size, sizeof(int)),
                              .orphan_count = size,
                              .children = memory_zeroed((size_t)size, sizeof(int)),
                              .parent = HOST_TREE_NO_PARENT};
    for (int rank = 0; rank < size; rank++)
        builder.orphans[rank] = rank;
    qsort_r(builder.orphans, (size_t)size, sizeof(int), compare_by_locality, (void *)localities);
    enum level level = WITHIN_CACHE;
    while (builder.orphan_count > fan_in || !are_together(&builder, level, 0, builder.orphan_count - 1))
        if (!make_groups(&builder, level))
            level++;
    int *top = memory_resize(builder.orphans, (size_t)builder.orphan_count, sizeof(int));
    int *children = memory_resize(builder.children, (size_t)builder.child_count + 1, sizeof(int));
    tree->top = team_of_list(top, builder.orphan_count, builder.self);
    tree->children = team_of_list(children, builder.child_count, builder.self);
    tree->parent = builder.parent;
}

struct host_tree *host_tree_create(const struct team *host, const uint32_t *localities, int fan_in)
{
    struct host_tree *tree = memory_allocate(sizeof *tree);
    *tree = (struct host_tree){.host = *host,
                               .top = team_of_range(0, host->size, host->rank),
                               .parent = HOST_TREE_NO_PARENT,
                               .is_flat = host->size <= fan_in};
    if (!tree->is_flat)
        build(tree, localities, fan_in);
    return tree;
}

void host_tree_free(struct host_tree *tree)
{
    if (!tree)
        return;
    free(tree->top.peers);
    free(tree->children.peers);
    free(tree);
}
