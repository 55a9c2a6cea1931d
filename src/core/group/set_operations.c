#include "core/group/set_operations.h"

#include "base/memory.h"
#include "core/runtime/error_detail.h"

#include <mpi.h>

/* The members of a group in the making. */
struct member_selection {
    struct process **members;
    int size;
};

static struct member_selection select_at_most(size_t limit)
{
    return (struct member_selection){.members = memory_zeroed(limit + 1, sizeof(struct process *))};
}

static int finish(struct member_selection selection, const struct group *origin, struct group **result)
{
    *result = group_derive(origin, selection.size, selection.members);
    free(selection.members);
    return MPI_SUCCESS;
}

/* Adds the members of `from` that are in `filter`, or those that are not. */
static void select_by(struct member_selection *selection, const struct group *from,
                      const struct group *filter, bool inside)
{
    for (int rank = 0; rank < from->size; rank++)
        if ((group_rank_of(filter, from->members[rank]) != MPI_UNDEFINED) == inside)
            selection->members[selection->size++] = from->members[rank];
}

int group_union(struct group *first, struct group *second, struct group **result)
{
    struct member_selection selection = select_at_most((size_t)first->size + second->size);
    for (; selection.size < first->size; selection.size++)
        selection.members[selection.size] = first->members[selection.size];
    select_by(&selection, second, first, false);
    return finish(selection, first->size ? first : second, result);
}

int group_intersection(struct group *first, struct group *second, struct group **result)
{
    struct member_selection selection = select_at_most(first->size);
    select_by(&selection, first, second, true);
    return finish(selection, first, result);
}

int group_difference(struct group *first, struct group *second, struct group **result)
{
    struct member_selection selection = select_at_most(first->size);
    select_by(&selection, first, second, false);
    return finish(selection, first, result);
}

/* The ranks that a list or a set of ranges names, each at most once. */
struct named_ranks {
    const struct group *group;
    struct member_selection selection;
    bool *named;
};

static struct named_ranks start_naming(const struct group *group)
{
    return (struct named_ranks){.group = group,
                                .selection = select_at_most(group->size),
                                .named = memory_zeroed(group->size + 1, sizeof(bool))};
}

static int name_rank(struct named_ranks *naming, long long rank, const char *argument, int index)
{
    if (rank < 0 || rank >= naming->group->size)
        return error_detail(MPI_ERR_RANK, "%s[%d] names rank %lld, but the group has %d ranks", argument,
                            index, rank, naming->group->size);
    if (naming->named[rank])
        return error_detail(MPI_ERR_RANK, "%s[%d] names rank %lld a second time", argument, index, rank);
    naming->named[rank] = true;
    naming->selection.members[naming->selection.size++] = naming->group->members[rank];
    return MPI_SUCCESS;
}

static int finish_naming(struct named_ranks *naming, int error, bool exclude, struct group **result)
{
    if (exclude) {
        naming->selection.size = 0;
        for (int rank = 0; rank < naming->group->size; rank++)
            if (!naming->named[rank])
                naming->selection.members[naming->selection.size++] = naming->group->members[rank];
    }
    free(naming->named);
    if (!error)
        return finish(naming->selection, naming->group, result);
    free(naming->selection.members);
    return error;
}

static int choose_listed(const struct group *group, int count, const int *ranks, bool exclude,
                         struct group **result)
{
    struct named_ranks naming = start_naming(group);
    int error = MPI_SUCCESS;
    for (int i = 0; i < count && !error; i++)
        error = name_rank(&naming, ranks[i], "ranks", i);
    return finish_naming(&naming, error, exclude, result);
}

static int name_range(struct named_ranks *naming, const int range[3], int index)
{
    int first = range[0], last = range[1], stride = range[2];
    if (!stride || (stride > 0 ? first > last : first < last))
        return error_detail(MPI_ERR_ARG,
                            "ranges[%d] is (%d, %d, %d), whose stride does not lead from first to last",
                            index, first, last, stride);
    int error = MPI_SUCCESS;
    for (long long rank = first; !error && (stride > 0 ? rank <= last : rank >= last); rank += stride)
        error = name_rank(naming, rank, "ranges", index);
    return error;
}

static int choose_ranges(const struct group *group, int count, int ranges[][3], bool exclude,
                         struct group **result)
{
    struct named_ranks naming = start_naming(group);
    int error = MPI_SUCCESS;
    for (int i = 0; i < count && !error; i++)
        error = name_range(&naming, ranges[i], i);
    return finish_naming(&naming, error, exclude, result);
}

int group_include(struct group *group, int count, const int *ranks, struct group **result)
{
    return choose_listed(group, count, ranks, false, result);
}

int group_exclude(struct group *group, int count, const int *ranks, struct group **result)
{
    return choose_listed(group, count, ranks, true, result);
}

int group_include_ranges(struct group *group, int count, int ranges[][3], struct group **result)
{
    return choose_ranges(group, count, ranges, false, result);
}

int group_exclude_ranges(struct group *group, int count, int ranges[][3], struct group **result)
{
    return choose_ranges(group, count, ranges, true, result);
}
