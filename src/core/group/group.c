#include "core/group/group.h"

#include "base/memory.h"
#include "core/engine/context.h"
#include "core/engine/library_engine.h"
#include "core/runtime/error_detail.h"

#include <mpi.h>
#include <string.h>

/* A power of two. In a group up to this size no member takes the place of another. */
enum { MAX_CACHED_MEMBERS = 512 };

static struct group empty = {.rank = MPI_UNDEFINED};

void group_predefine_empty(void)
{
    object_predefine(&empty.object, OBJECT_GROUP, MPI_GROUP_EMPTY);
}

static struct process_id own_id(void)
{
    return library_engine->setup.self.id;
}

static int rank_or_undefined(int position)
{
    return position == MEMBER_NOT_FOUND ? MPI_UNDEFINED : position;
}

int group_next_of_other_world(const struct group *group, int rank)
{
    if (rank >= group->size)
        return group->size;
    const struct member_range *range = member_list_range_at(&group->members, rank);
    for (; rank < group->size && range->world == own_id().world; range++)
        rank = member_range_end(range);
    return rank;
}

struct group *group_from_list(const struct group *origin, struct member_list *members)
{
    if (!members->size)
        return &empty;
    int cached = 1;
    while (cached < members->size && cached < MAX_CACHED_MEMBERS)
        cached *= 2;
    struct group *group = memory_allocate(sizeof *group + cached * sizeof *group->cache);
    *group = (struct group){.size = members->size,
                            .rank = rank_or_undefined(member_list_scan(members, own_id())),
                            .session = origin ? origin->session : NULL,
                            .members = *members,
                            .cache_mask = cached - 1};
    *members = (struct member_list){0};
    for (int i = 0; i < cached; i++)
        group->cache[i] = (struct cached_member){.rank = -1};
    object_create(&group->object, OBJECT_GROUP);
    /* The address of a process of another world is in its record alone. */
    for (int rank = group_next_of_other_world(group, 0); rank < group->size;
         rank = group_next_of_other_world(group, rank + 1))
        process_get(library_engine, group_member_id(group, rank));
    return group;
}

struct group *group_create(int size, struct process *const *members)
{
    struct member_list list = {0};
    for (int rank = 0; rank < size; rank++)
        member_list_append(&list, members[rank]->contact.id);
    return group_from_list(NULL, &list);
}

struct group *group_create_world(uint64_t world, int size)
{
    struct member_list list = {0};
    member_list_append_range(&list, (struct process_id){.world = world, .rank = 0}, 1, size);
    return group_from_list(NULL, &list);
}

struct group *group_concatenate(const struct group *origin, const struct group *first,
                                const struct group *second)
{
    struct member_list list = {0};
    member_list_append_all(&list, &first->members);
    member_list_append_all(&list, &second->members);
    return group_from_list(origin, &list);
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
    for (int rank = group_next_of_other_world(group, 0); rank < group->size;
         rank = group_next_of_other_world(group, rank + 1))
        process_release(group_process(group, rank));
    member_list_clear(&group->members);
    object_destroy(&group->object);
    free(group);
}

int group_rank_of(const struct group *group, const struct process *process)
{
    return group_rank_of_id(group, process->contact.id);
}

int group_rank_of_id(const struct group *group, struct process_id id)
{
    return rank_or_undefined(member_list_find(&group->members, id));
}

/* Cold, so that the path of a small message keeps its registers. */
COLD struct process *group_cache_process(const struct group *group, int rank)
{
    struct process_id id = group_member_id(group, rank);
    struct process *process =
        id.world == own_id().world ? process_keep(library_engine, id) : process_find(library_engine, id);
    ((struct group *)group)->cache[rank & group->cache_mask] =
        (struct cached_member){.rank = rank, .process = process};
    return process;
}

struct process_id group_member_id(const struct group *group, int rank)
{
    return member_list_at(&group->members, rank);
}

struct process_end group_member_end(const struct group *group, int rank)
{
    if (likely(!library_engine->terminated_count))
        return (struct process_end){.cause = TERMINATION_NONE};
    return process_end_of(library_engine, group_member_id(group, rank));
}

enum process_state group_member_state(const struct group *group, int rank)
{
    return termination_state(group_member_end(group, rank).cause);
}

/* The ranks of the range from `rank` on, up to a distance in its world. Returns the first beyond. */
static int skip_in_range(const struct member_range *range, int rank, uint64_t distance)
{
    uint64_t step = (uint64_t)abs(range->stride);
    uint64_t skipped = distance / step + (distance % step ? 1 : 0);
    uint64_t left = (uint64_t)(member_range_end(range) - rank);
    return rank + (int)(skipped < left ? skipped : left);
}

int group_next_terminated(const struct group *group, int rank)
{
    if (likely(!library_engine->terminated_count))
        return group->size;
    while (rank < group->size) {
        const struct member_range *range = member_list_range_at(&group->members, rank);
        uint64_t live = process_count_live(library_engine, member_range_at(range, rank), range->stride > 0);
        if (live == 0)
            return rank;
        rank = skip_in_range(range, rank, live);
    }
    return group->size;
}

/* Returns the rank up to which the members are sure to have the same. */
static int read_contact(const struct group *group, int rank, size_t offset, size_t bytes, void *field)
{
    const struct member_range *range = member_list_range_at(&group->members, rank);
    struct process_id id = member_range_at(range, rank);
    struct rank_span same = process_read_contact(library_engine, id, offset, bytes, field);
    return skip_in_range(range, rank, range->stride > 0 ? same.end - id.rank : id.rank + 1 - same.first);
}

void group_contact_field(const struct group *group, int rank, size_t offset, size_t bytes, void *field)
{
    read_contact(group, rank, offset, bytes, field);
}

int group_contact_run(const struct group *group, int rank, size_t offset, size_t bytes, void *field)
{
    int end = read_contact(group, rank, offset, bytes, field);
    while (end < group->size) {
        struct contact other;
        int next_end = read_contact(group, end, offset, bytes, &other);
        if (memcmp(&other, field, bytes) != 0)
            break;
        end = next_end;
    }
    return end - rank;
}

uint64_t group_digest(const struct group *group)
{
    const struct member_list *list = &group->members;
    return context_derive(0, list->range_count ? (const void *)list->ranges : "",
                          list->range_count * sizeof *list->ranges);
}

struct process *group_failed_member(const struct group *group, uint64_t termination_order)
{
    if (library_engine->terminated_count <= termination_order || !library_engine->any_has_failed)
        return NULL;
    for (int rank = group_next_terminated(group, 0); rank < group->size;
         rank = group_next_terminated(group, rank + 1)) {
        struct process_end end = group_member_end(group, rank);
        if (termination_state(end.cause) == PROCESS_FAILED && end.order > termination_order)
            return group_process(group, rank);
    }
    return NULL;
}

int group_check_whole(const struct group *group)
{
    const struct process *lost = group_failed_member(group, 0);
    for (int rank = group_next_terminated(group, 0); !lost && rank < group->size;
         rank = group_next_terminated(group, rank + 1))
        if (group_member_state(group, rank) == PROCESS_LEFT)
            lost = group_process(group, rank);
    if (!lost)
        return MPI_SUCCESS;
    return error_detail(process_error(lost), "%s has %s", process_name(lost),
                        process_state(lost) == PROCESS_FAILED ? "failed" : "quit or was aborted");
}

struct process *group_find_outsider(const struct group *group, const struct group *whole)
{
    if (member_list_equal(&group->members, &whole->members))
        return NULL;
    for (int rank = 0; rank < group->size; rank++)
        if (group_rank_of_id(whole, group_member_id(group, rank)) == MPI_UNDEFINED)
            return group_process(group, rank);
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
            ranks[i] == MPI_PROC_NULL ? MPI_PROC_NULL : group_rank_of_id(to, group_member_id(from, ranks[i]));
    return MPI_SUCCESS;
}

int group_compare(struct group *first, struct group *second, int *result)
{
    if (member_list_equal(&first->members, &second->members))
        *result = MPI_IDENT;
    else if (first->size != second->size || group_find_outsider(first, second))
        *result = MPI_UNEQUAL;
    else
        *result = MPI_SIMILAR;
    return MPI_SUCCESS;
}

int group_free(struct group *group)
{
    group_release(group);
    return MPI_SUCCESS;
}
