#include "core/constructor/split.h"

#include "base/tracepoint.h"
#include "core/coll/coll.h"
#include "core/constructor/color_exchange.h"
#include "core/constructor/failure_handling.h"
#include "core/constructor/hardware_locality.h"
#include "core/engine/library_engine.h"
#include "core/runtime/error_detail.h"

/* NO_COLOR stands for MPI_UNDEFINED. So a user's color is raised by one, and one that is a hash is made odd.
 */

static struct group *select_color(const struct group *parent_group, int offset, const struct color_runs *runs,
                                  uint64_t color)
{
    struct member_list members = color_runs_order(runs, color, &parent_group->members, offset);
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
static struct comm *create_own_part(struct comm *comm, uint64_t split_id, const struct color_runs *runs,
                                    uint64_t color)
{
    struct comm *part = NULL;
    if (color != NO_COLOR) {
        struct group *local = select_color(comm->group, coll_local_offset(comm), runs, color);
        struct group *remote =
            comm->inter ? select_color(comm->peers, coll_remote_offset(comm), runs, color) : NULL;
        if (!remote || remote->size)
            part = comm_create(id_for_color(split_id, color), local, remote, comm);
        group_release(local);
        if (remote)
            group_release(remote);
    }
    trace_point(POINT_MID_CONSTRUCTOR);
    return part;
}

int constructor_split(struct comm *comm, int color, int key, struct comm **result)
{
    if (color < 0 && color != MPI_UNDEFINED)
        return error_detail(MPI_ERR_ARG, "color is %d, but must be MPI_UNDEFINED or not negative", color);
    uint64_t split_id = comm_next_id(comm, 0);
    struct split_entry mine = {.color = color == MPI_UNDEFINED ? NO_COLOR : (uint64_t)color + 1, .key = key};
    struct split_colors colors;
    int error = color_exchange(comm, &mine, false, &colors);
    if (error)
        revoke_color(split_id, mine.color);
    else
        *result = create_own_part(comm, split_id, &colors.of_all, mine.color);
    color_runs_clear(&colors.of_all);
    return error;
}

static const char RESOURCE_KEY[] = "mpi_hw_resource_type";
static const char SHARED_MEMORY[] = "mpi_shared_memory";

/* What an unguided split tries, from the largest. */
static const char *const levels[] = {SHARED_MEMORY,     "hwloc://Package", "hwloc://NUMANode",
                                     "hwloc://L3Cache", "hwloc://L2Cache", "hwloc://Core",
                                     "hwloc://PU"};

_Static_assert(array_length(levels) == MAX_HOST_COLORS, "an unguided split has a color for each");

/* Of all who take part in an unguided split, so that they can be counted. No hash is even. */
enum { UNGUIDED_COLOR = 2 };

static uint64_t hash_to_color(uint64_t seed, const void *bytes, size_t length)
{
    return context_derive(seed, bytes, length) | 1;
}

/* The processes of a host that are in no one resource of the type share a color too. */
static uint64_t color_of_resource(const char *type, int resource)
{
    uint64_t of_type = context_derive(library_engine->self->contact.host, type, strlen(type));
    return hash_to_color(of_type, &resource, sizeof resource);
}

/* Negative if this process is in no one resource of the type. */
static int find_resource(const char *type)
{
    return strcmp(type, SHARED_MEMORY) == 0 ? 0 : hardware_locate(type);
}

static uint64_t color_of_guided_split(const char *type)
{
    int resource = find_resource(type);
    /* The members may spell the type in different ways. */
    return resource < 0 ? NO_COLOR
                        : color_of_resource(strcmp(type, SHARED_MEMORY) == 0 ? type : "", resource);
}

uint64_t split_color_of_host(void)
{
    return color_of_guided_split(SHARED_MEMORY);
}

static void find_process_set_color(const char *name, struct split_entry *entry)
{
    struct process_id self = library_engine->self->contact.id;
    if (strcasecmp(name, "mpi://WORLD") == 0)
        entry->color = hash_to_color(self.world, NULL, 0);
    else if (strcasecmp(name, "mpi://SELF") == 0)
        entry->host_colors[0] = hash_to_color(0, &self, sizeof self);
}

static int find_own_colors(int type, const struct info *info, struct split_entry *entry)
{
    const char *resource = info_find(info, RESOURCE_KEY);
    const char *process_set = info_find(info, "mpi_pset_name");
    if (type == MPI_COMM_TYPE_SHARED) {
        entry->host_colors[0] = split_color_of_host();
    } else if (type == MPI_COMM_TYPE_HW_UNGUIDED) {
        entry->color = UNGUIDED_COLOR;
        for (size_t level = 0; level < array_length(levels); level++)
            entry->host_colors[level] = color_of_resource(levels[level], find_resource(levels[level]));
    } else if (type == MPI_COMM_TYPE_HW_GUIDED || type == MPI_COMM_TYPE_RESOURCE_GUIDED) {
        if (resource)
            entry->host_colors[0] = color_of_guided_split(resource);
        else if (process_set && type == MPI_COMM_TYPE_RESOURCE_GUIDED)
            find_process_set_color(process_set, entry);
    } else if (type != MPI_UNDEFINED) {
        return error_detail(MPI_ERR_ARG, "split_type is %d, which is no MPI_COMM_TYPE_ constant", type);
    }
    return MPI_SUCCESS;
}

/* At the first level that does not hold all who take part in one resource. If there is none, or this process
 * is in no one resource of it, there is no part. */
static struct comm *create_unguided_part(struct comm *comm, uint64_t split_id, const struct split_entry *mine,
                                         const struct split_colors *colors, const char **resource_type)
{
    int count = color_runs_count_members(&colors->of_all, UNGUIDED_COLOR);
    uint64_t color = NO_COLOR;
    for (size_t level = 0; level < array_length(levels); level++) {
        if (color_runs_count_members(&colors->of_host, mine->host_colors[level]) == count)
            continue;
        if (mine->host_colors[level] != color_of_resource(levels[level], -1))
            color = mine->host_colors[level];
        *resource_type = levels[level];
        break;
    }
    return create_own_part(comm, split_id, &colors->of_host, color);
}

static void record_resource_type(struct comm *part, struct info *info, const char *type)
{
    if (!part->hints)
        part->hints = info_new();
    info_put(part->hints, RESOURCE_KEY, type);
    if (info)
        info_put(info, RESOURCE_KEY, type);
}

int constructor_split_type(struct comm *comm, int type, int key, struct info *info, struct comm **result)
{
    struct split_entry mine = {.key = key};
    int error = find_own_colors(type, info, &mine);
    if (error)
        return error;
    uint64_t split_id = comm_next_id(comm, 0);
    struct split_colors colors;
    const char *unguided_type = NULL;
    *result = NULL;
    error = color_exchange(comm, &mine, true, &colors);
    if (error) {
        /* Which level the others have chosen is not known here. */
        for (size_t level = 0; level < array_length(levels); level++)
            revoke_color(split_id, mine.host_colors[level]);
        if (mine.color != UNGUIDED_COLOR)
            revoke_color(split_id, mine.color);
    } else if (mine.color == UNGUIDED_COLOR) {
        *result = create_unguided_part(comm, split_id, &mine, &colors, &unguided_type);
    } else if (mine.color != NO_COLOR) {
        *result = create_own_part(comm, split_id, &colors.of_all, mine.color);
    } else {
        *result = create_own_part(comm, split_id, &colors.of_host, mine.host_colors[0]);
    }
    color_runs_clear(&colors.of_all);
    color_runs_clear(&colors.of_host);
    if (*result)
        comm_set_info(*result, info);
    if (*result && unguided_type)
        record_resource_type(*result, info, unguided_type);
    return error;
}
