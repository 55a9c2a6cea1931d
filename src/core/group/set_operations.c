#include "core/group/set_operations.h"

#include "base/memory.h"
#include "core/runtime/error_detail.h"

#include <limits.h>
#include <mpi.h>

static int finish(struct member_list *members, const struct group *origin, struct group **result)
{
    *result = group_from_list(origin, members);
    return MPI_SUCCESS;
}

/* Adds the members of `from` that are in `filter`, or those that are not. */
static void select_by(struct member_list *members, const struct group *from, const struct group *filter,
                      bool inside)
{
    for (int rank = 0; rank < from->size; rank++) {
        struct process_id id = group_member_id(from, rank);
        if ((group_rank_of_id(filter, id) != MPI_UNDEFINED) == inside)
            member_list_append(members, id);
    }
}

int group_union(struct group *first, struct group *second, struct group **result)
{
    struct member_list members = {0};
    member_list_append_all(&members, &first->members);
    select_by(&members, second, first, false);
    return finish(&members, first->size ? first : second, result);
}

int group_intersection(struct group *first, struct group *second, struct group **result)
{
    struct member_list members = {0};
    select_by(&members, first, second, true);
    return finish(&members, first, result);
}

int group_difference(struct group *first, struct group *second, struct group **result)
{
    struct member_list members = {0};
    select_by(&members, first, second, false);
    return finish(&members, first, result);
}

/* The ranks that a list or a set of ranges names, each at most once. */
struct named_ranks {
    const struct group *group;
    bool excludes;
    struct member_list members;
    uint8_t *named;   /* a bit for each rank */
    uint8_t room[32]; /* for those of a small group */
};

static void start_naming(struct named_ranks *naming, const struct group *group, bool excludes)
{
    size_t bytes = (size_t)group->size / CHAR_BIT + 1;
    *naming = (struct named_ranks){.group = group, .excludes = excludes};
    naming->named = bytes <= sizeof naming->room ? naming->room : memory_zeroed(bytes, 1);
}

static bool is_named(const struct named_ranks *naming, long long rank)
{
    return naming->named[rank / CHAR_BIT] >> rank % CHAR_BIT & 1;
}

static int name_rank(struct named_ranks *naming, long long rank, const char *argument, int index)
{
    if (rank < 0 || rank >= naming->group->size)
        return error_detail(MPI_ERR_RANK, "%s[%d] names rank %lld, but the group has %d ranks", argument,
                            index, rank, naming->group->size);
    if (is_named(naming, rank))
        return error_detail(MPI_ERR_RANK, "%s[%d] names rank %lld a second time", argument, index, rank);
    naming->named[rank / CHAR_BIT] |= 1 << rank % CHAR_BIT;
    if (!naming->excludes)
        member_list_append(&naming->members, group_member_id(naming->group, (int)rank));
    return MPI_SUCCESS;
}

static int finish_naming(struct named_ranks *naming, int error, struct group **result)
{
    for (int rank = 0; naming->excludes && !error && rank < naming->group->size; rank++)
        if (!is_named(naming, rank))
            member_list_append(&naming->members, group_member_id(naming->group, rank));
    if (naming->named != naming->room)
        free(naming->named);
    if (!error)
        return finish(&naming->members, naming->group, result);
    member_list_clear(&naming->members);
    return error;
}

static int choose_listed(const struct group *group, int count, const int *ranks, bool exclude,
                         struct group **result)
{
    struct named_ranks naming;
    start_naming(&naming, group, exclude);
    int error = MPI_SUCCESS;
    for (int i = 0; i < count && !error; i++)
        error = name_rank(&naming, ranks[i], "ranks", i);
    return finish_naming(&naming, error, result);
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
    struct named_ranks naming;
    start_naming(&naming, group, exclude);
    int error = MPI_SUCCESS;
    for (int i = 0; i < count && !error; i++)
        error = name_range(&naming, ranges[i], i);
    return finish_naming(&naming, error, result);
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
