#include "core/group/group.h"

#include "base/memory.h"
#include "core/engine/context.h"
#include "core/engine/library_engine.h"
#include "core/runtime/error_detail.h"

#include <mpi.h>

/* Up to this size a search is faster than an index. */
enum { SEARCH_LIMIT = 16 };

static struct group empty = {.rank = MPI_UNDEFINED};

void group_predefine_empty(void)
{
    object_predefine(&empty.object, OBJECT_GROUP, MPI_GROUP_EMPTY);
}

static struct group *allocate(int size)
{
    struct group *group = memory_allocate(sizeof *group + size * sizeof(struct process *));
    *group = (struct group){.size = size, .rank = MPI_UNDEFINED, .members = (struct process **)(group + 1)};
    object_create(&group->object, OBJECT_GROUP);
    return group;
}

static void set_member(struct group *group, int rank, struct process *process)
{
    group->members[rank] = process;
    if (process == library_engine->self)
        group->rank = rank;
}

struct group *group_create(int size, struct process *const *members)
{
    if (!size)
        return &empty;
    struct group *group = allocate(size);
    for (int rank = 0; rank < size; rank++)
        set_member(group, rank, process_retain(members[rank]));
    return group;
}

struct group *group_create_world(uint64_t world, int size)
{
    struct group *group = allocate(size);
    for (int rank = 0; rank < size; rank++)
        set_member(group, rank, process_get(library_engine, (struct process_id){world, rank}));
    return group;
}

struct group *group_derive(const struct group *origin, int size, struct process *const *members)
{
    struct group *group = group_create(size, members);
    if (size)
        group->session = origin->session;
    return group;
}

struct group *group_retain(struct group *group)
{
    if (group != &empty)
        group->object.references++;
    return group;
}

void group_release(struct group *group)
{
    if (group == &empty || --group->object.references)
        return;
    for (int rank = 0; rank < group->size; rank++)
        process_release(group->members[rank]);
    free(group->by_address);
    object_destroy(&group->object);
    free(group);
}

static int compare_addresses(const void *first, const void *second, void *members)
{
    uintptr_t a = (uintptr_t)((struct process **)members)[*(const int *)first];
    uintptr_t b = (uintptr_t)((struct process **)members)[*(const int *)second];
    if (a == b)
        return 0;
    return a > b ? 1 : -1;
}

static const int *index_of(const struct group *group)
{
    if (!group->by_address) {
        int *ranks = memory_zeroed(group->size, sizeof *ranks);
        for (int rank = 0; rank < group->size; rank++)
            ranks[rank] = rank;
        qsort_r(ranks, group->size, sizeof *ranks, compare_addresses, group->members);
        ((struct group *)group)->by_address = ranks;
    }
    return group->by_address;
}

int group_rank_of(const struct group *group, const struct process *process)
{
    /* Most groups are in the order of their world. */
    uint64_t guess = process->contact.id.rank;
    if (guess < (uint64_t)group->size && group->members[guess] == process)
        return (int)guess;
    if (group->size <= SEARCH_LIMIT) {
        for (int rank = 0; rank < group->size; rank++)
            if (group->members[rank] == process)
                return rank;
        return MPI_UNDEFINED;
    }
    const int *ranks = index_of(group);
    int low = 0;
    int high = group->size - 1;
    while (low < high) {
        int middle = low + (high - low) / 2;
        if ((uintptr_t)group->members[ranks[middle]] < (uintptr_t)process)
            low = middle + 1;
        else
            high = middle;
    }
    return group->members[ranks[low]] == process ? ranks[low] : MPI_UNDEFINED;
}

int group_rank_of_id(const struct group *group, struct process_id id)
{
    const struct process *process = process_find(library_engine, id);
    return process ? group_rank_of(group, process) : MPI_UNDEFINED;
}

struct process_id group_member_id(const struct group *group, int rank)
{
    return group->members[rank]->contact.id;
}

enum process_state group_member_state(const struct group *group, int rank)
{
    return process_state(group->members[rank]);
}

int group_next_terminated(const struct group *group, int rank)
{
    if (!library_engine->terminated_count)
        return group->size;
    while (rank < group->size && group_member_is_live(group, rank))
        rank++;
    return rank;
}

uint64_t group_member_host(const struct group *group, int rank)
{
    return group->members[rank]->contact.host;
}

int group_host_run(const struct group *group, int rank, uint64_t *host)
{
    *host = group_member_host(group, rank);
    int end = rank + 1;
    while (end < group->size && group_member_host(group, end) == *host)
        end++;
    return end - rank;
}

uint64_t group_digest(const struct group *group)
{
    struct process_id *ids = memory_zeroed(group->size + 1, sizeof *ids);
    for (int rank = 0; rank < group->size; rank++)
        ids[rank] = group->members[rank]->contact.id;
    uint64_t digest = context_derive(0, ids, group->size * sizeof *ids);
    free(ids);
    return digest;
}

struct process *group_failed_member(const struct group *group, uint64_t termination_order)
{
    for (int rank = 0; library_engine->terminated_count > termination_order && rank < group->size; rank++) {
        struct process *member = group->members[rank];
        if (process_state(member) == PROCESS_FAILED && member->termination_order > termination_order)
            return member;
    }
    return NULL;
}

int group_check_whole(const struct group *group)
{
    const struct process *lost = group_failed_member(group, 0);
    for (int rank = 0; library_engine->terminated_count && !lost && rank < group->size; rank++)
        if (process_state(group->members[rank]) == PROCESS_LEFT)
            lost = group->members[rank];
    if (!lost)
        return MPI_SUCCESS;
    return error_detail(process_error(lost), "%s has %s", process_name(lost),
                        process_state(lost) == PROCESS_FAILED ? "failed" : "quit or was aborted");
}

struct process *group_find_outsider(const struct group *group, const struct group *whole)
{
    for (int rank = 0; group != whole && rank < group->size; rank++)
        if (group_rank_of(whole, group->members[rank]) == MPI_UNDEFINED)
            return group->members[rank];
    return NULL;
}

int group_get_size(struct group *group, int *size)
{
    *size = group->size;
    return MPI_SUCCESS;
}

int group_get_rank(struct group *group, int *rank)
{
    *rank = group->rank;
    return MPI_SUCCESS;
}

int group_translate_ranks(struct group *from, int count, const int *ranks, struct group *to, int *translated)
{
    for (int i = 0; i < count; i++)
        if (ranks[i] != MPI_PROC_NULL && (ranks[i] < 0 || ranks[i] >= from->size))
            return error_detail(MPI_ERR_RANK, "ranks1[%d] is %d, but the group has %d ranks", i, ranks[i],
                                from->size);
    for (int i = 0; i < count; i++)
        translated[i] =
            ranks[i] == MPI_PROC_NULL ? MPI_PROC_NULL : group_rank_of(to, from->members[ranks[i]]);
    return MPI_SUCCESS;
}

int group_compare(struct group *first, struct group *second, int *result)
{
    if (first->size != second->size || group_find_outsider(first, second))
        *result = MPI_UNEQUAL;
    else if (first == second ||
             !memcmp(first->members, second->members, first->size * sizeof(struct process *)))
        *result = MPI_IDENT;
    else
        *result = MPI_SIMILAR;
    return MPI_SUCCESS;
}

int group_free(struct group *group)
{
    group_release(group);
    return MPI_SUCCESS;
}
