#include "core/constructor/split.h"

#include "base/memory.h"
#include "base/tracepoint.h"
#include "core/coll/coll.h"
#include "core/constructor/failure_handling.h"
#include "core/constructor/hardware_locality.h"
#include "core/engine/library_engine.h"
#include "core/runtime/error_detail.h"

/* Stands for MPI_UNDEFINED. So a user's color is raised by one, and one that is a hash is made odd. */
enum { NO_COLOR = 0 };

/* What each member contributes to the allgather. */
struct split_entry {
    uint64_t color;
    int32_t key;
    int32_t rank; /* filled in by select_color, to break ties */
};

static int compare_entries(const void *first, const void *second)
{
    const struct split_entry *a = first;
    const struct split_entry *b = second;
    if (a->key != b->key)
        return a->key < b->key ? -1 : 1;
    return a->rank - b->rank;
}

/* The new group of this color. Overwrites the entries, which are those of the members of `parent_group`. */
static struct group *select_color(const struct group *parent_group, struct split_entry *entries,
                                  uint64_t color)
{
    int size = 0;
    for (int rank = 0; rank < parent_group->size; rank++)
        if (entries[rank].color == color)
            entries[size++] = (struct split_entry){.color = color, .key = entries[rank].key, .rank = rank};
    qsort(entries, size, sizeof *entries, compare_entries);
    struct member_list members = {0};
    for (int rank = 0; rank < size; rank++)
        member_list_append(&members, group_member_id(parent_group, entries[rank].rank));
    return group_from_list(parent_group, &members);
}

static uint64_t id_for_color(uint64_t split_id, uint64_t color)
{
    return context_derive(split_id, &color, sizeof color);
}

/* After an error: the other members of this color may have their part. */
static void revoke_color(uint64_t split_id, uint64_t color)
{
    if (color != NO_COLOR)
        revocation_announce(id_for_color(split_id, color));
}

/* NULL if this process has no color, or no process of the remote group has the same. */
static struct comm *create_own_part(struct comm *comm, uint64_t split_id, struct split_entry *entries)
{
    uint64_t color = entries[coll_local_offset(comm) + comm->rank].color;
    struct comm *part = NULL;
    if (color != NO_COLOR) {
        struct group *local = select_color(comm->group, entries + coll_local_offset(comm), color);
        struct group *remote =
            comm->inter ? select_color(comm->peers, entries + coll_remote_offset(comm), color) : NULL;
        if (!remote || remote->size)
            part = comm_create(id_for_color(split_id, color), local, remote, comm);
        group_release(local);
        if (remote)
            group_release(remote);
    }
    trace_point(POINT_MID_CONSTRUCTOR);
    return part;
}

static int count_members(const struct comm *comm)
{
    return comm->size + (comm->inter ? comm->peers->size : 0);
}

int constructor_split(struct comm *comm, int color, int key, struct comm **result)
{
    if (color < 0 && color != MPI_UNDEFINED)
        return error_detail(MPI_ERR_ARG, "color is %d, but must be MPI_UNDEFINED or not negative", color);
    uint64_t split_id = comm_next_id(comm, 0);
    struct split_entry mine = {.color = color == MPI_UNDEFINED ? NO_COLOR : (uint64_t)color + 1, .key = key};
    struct split_entry *entries = memory_zeroed(count_members(comm), sizeof *entries);
    int error = coll_scope_allgather(&mine, entries, sizeof mine, comm, COLL_BOTH_GROUPS, &coll_blocking);
    if (error)
        revoke_color(split_id, mine.color);
    else
        *result = create_own_part(comm, split_id, entries);
    free(entries);
    return error;
}

static const char RESOURCE_KEY[] = "mpi_hw_resource_type";
static const char SHARED_MEMORY[] = "mpi_shared_memory";

/* What an unguided split tries, from the largest. */
static const char *const levels[] = {SHARED_MEMORY,     "hwloc://Package", "hwloc://NUMANode",
                                     "hwloc://L3Cache", "hwloc://L2Cache", "hwloc://Core",
                                     "hwloc://PU"};

/* Of one size for every type, since a member that passes MPI_UNDEFINED does not know the others' type. */
struct split_type_entry {
    uint64_t colors[array_length(levels)];
    int64_t key;
};

static uint64_t hash_to_color(uint64_t seed, const void *bytes, size_t length)
{
    return context_derive(seed, bytes, length) | 1;
}

static uint64_t color_of_resource(const char *type)
{
    uint64_t host = library_engine->self->contact.host;
    if (strcmp(type, SHARED_MEMORY) == 0)
        return hash_to_color(host, NULL, 0);
    int resource = hardware_locate(type);
    return resource < 0 ? NO_COLOR : hash_to_color(host, &resource, sizeof resource);
}

static uint64_t color_of_process_set(const char *name)
{
    struct process_id self = library_engine->self->contact.id;
    if (strcasecmp(name, "mpi://WORLD") == 0)
        return hash_to_color(self.world, NULL, 0);
    return strcasecmp(name, "mpi://SELF") == 0 ? hash_to_color(0, &self, sizeof self) : NO_COLOR;
}

static int find_own_colors(int type, const struct info *info, uint64_t *colors)
{
    const char *resource = info_find(info, RESOURCE_KEY);
    const char *process_set = info_find(info, "mpi_pset_name");
    if (type == MPI_COMM_TYPE_SHARED) {
        colors[0] = color_of_resource(SHARED_MEMORY);
    } else if (type == MPI_COMM_TYPE_HW_UNGUIDED) {
        for (size_t level = 0; level < array_length(levels); level++)
            colors[level] = color_of_resource(levels[level]);
    } else if (type == MPI_COMM_TYPE_HW_GUIDED || type == MPI_COMM_TYPE_RESOURCE_GUIDED) {
        if (resource)
            colors[0] = color_of_resource(resource);
        else if (process_set && type == MPI_COMM_TYPE_RESOURCE_GUIDED)
            colors[0] = color_of_process_set(process_set);
    } else if (type != MPI_UNDEFINED) {
        return error_detail(MPI_ERR_ARG, "split_type is %d, which is no MPI_COMM_TYPE_ constant", type);
    }
    return MPI_SUCCESS;
}

/* The first level that does not hold all who take part in one resource; failing that, one past the last. */
static size_t find_dividing_level(const struct split_type_entry *all, int count,
                                  const struct split_type_entry *mine)
{
    for (size_t level = 0; level < array_length(levels); level++)
        for (int i = 0; i < count; i++)
            if (all[i].colors[0] != NO_COLOR && all[i].colors[level] != mine->colors[level])
                return level;
    return array_length(levels);
}

int constructor_split_type(struct comm *comm, int type, int key, struct info *info, struct comm **result)
{
    struct split_type_entry mine = {.key = key};
    int error = find_own_colors(type, info, mine.colors);
    if (error)
        return error;
    int count = count_members(comm);
    uint64_t split_id = comm_next_id(comm, 0);
    struct split_type_entry *all = memory_zeroed(count, sizeof *all);
    error = coll_scope_allgather(&mine, all, sizeof mine, comm, COLL_BOTH_GROUPS, &coll_blocking);
    if (error) {
        /* Which level the others have chosen is not known here. */
        for (size_t level = 0; level < array_length(levels); level++)
            revoke_color(split_id, mine.colors[level]);
        free(all);
        *result = NULL;
        return error;
    }
    size_t level = type == MPI_COMM_TYPE_HW_UNGUIDED ? find_dividing_level(all, count, &mine) : 0;
    /* If no level divides the members, all are left with NO_COLOR. */
    struct split_entry *entries = memory_zeroed(count, sizeof *entries);
    if (level < array_length(levels))
        for (int i = 0; i < count; i++)
            entries[i] = (struct split_entry){.color = all[i].colors[level], .key = (int32_t)all[i].key};
    *result = create_own_part(comm, split_id, entries);
    free(all);
    free(entries);
    if (!*result)
        return MPI_SUCCESS;
    comm_set_info(*result, info);
    if (type == MPI_COMM_TYPE_HW_UNGUIDED) {
        if (!(*result)->hints)
            (*result)->hints = info_new();
        info_put((*result)->hints, RESOURCE_KEY, levels[level]);
        if (info)
            info_put(info, RESOURCE_KEY, levels[level]);
    }
    return MPI_SUCCESS;
}
