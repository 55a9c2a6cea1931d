/* MPI_Comm_split and MPI_Comm_split_type: one allgather, after which each member sorts out its own part. */
#include "base/memory.h"
#include "base/tracepoint.h"
#include "core/coll/coll.h"
#include "core/constructor/construction.h"
#include "core/constructor/constructor.h"
#include "core/constructor/hardware.h"
#include "core/engine/library_engine.h"
#include "core/runtime/error_detail.h"

enum { NO_COLOUR = 0 };

struct wish {
    uint64_t colour;
    int32_t key;
    int32_t rank;
};

static int compare_wishes(const void *first, const void *second)
{
    const struct wish *a = first, *b = second;
    return a->key != b->key ? (a->key > b->key) - (a->key < b->key) : a->rank - b->rank;
}

/* Reorders the wishes, which are those of the members of `whole`. */
static struct group *select_colour(const struct group *whole, struct wish *wishes, uint64_t colour)
{
    int size = 0;
    for (int rank = 0; rank < whole->size; rank++)
        if (wishes[rank].colour == colour)
            wishes[size++] = (struct wish){colour, wishes[rank].key, rank};
    qsort(wishes, size, sizeof *wishes, compare_wishes);
    struct process **members = memory_zeroed(size + 1, sizeof(struct process *));
    for (int rank = 0; rank < size; rank++)
        members[rank] = whole->members[wishes[rank].rank];
    struct group *group = group_derive(whole, size, members);
    free(members);
    return group;
}

static uint64_t id_of_part(uint64_t occasion, uint64_t colour)
{
    return context_derive(occasion, &colour, sizeof colour);
}

/* After an error: the other members of this colour may have their part. */
static void revoke_part(uint64_t occasion, uint64_t colour)
{
    if (colour != NO_COLOUR)
        revocation_announce(id_of_part(occasion, colour));
}

static struct comm *grant(struct comm *comm, uint64_t occasion, struct wish *wishes)
{
    uint64_t colour = wishes[coll_local_offset(comm) + comm->rank].colour;
    struct comm *part = NULL;
    if (colour != NO_COLOUR) {
        struct group *local = select_colour(comm->group, wishes + coll_local_offset(comm), colour);
        struct group *remote =
            comm->inter ? select_colour(comm->peers, wishes + coll_remote_offset(comm), colour) : NULL;
        if (!remote || remote->size)
            part = comm_create(id_of_part(occasion, colour), local, remote, comm);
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

int constructor_split(struct comm *comm, int colour, int key, struct comm **result)
{
    if (colour < 0 && colour != MPI_UNDEFINED)
        return error_detail(MPI_ERR_ARG, "color is %d, but must be MPI_UNDEFINED or not negative", colour);
    uint64_t occasion = comm_next_id(comm, 0);
    struct wish mine = {.colour = colour == MPI_UNDEFINED ? NO_COLOUR : (uint64_t)colour + 1, .key = key};
    struct wish *wishes = memory_zeroed(count_members(comm), sizeof *wishes);
    int error = coll_scope_allgather(&mine, wishes, sizeof mine, comm, COLL_BOTH_GROUPS, &coll_blocking);
    if (error)
        revoke_part(occasion, mine.colour);
    else
        *result = grant(comm, occasion, wishes);
    free(wishes);
    return error;
}

static const char RESOURCE_KEY[] = "mpi_hw_resource_type", SHARED_MEMORY[] = "mpi_shared_memory";

/* What an unguided split tries, from the largest. */
static const char *const levels[] = {SHARED_MEMORY,     "hwloc://Package", "hwloc://NUMANode",
                                     "hwloc://L3Cache", "hwloc://L2Cache", "hwloc://Core",
                                     "hwloc://PU"};

/* Of one size for every type, since a member that passes MPI_UNDEFINED does not know the others' type. */
struct whereabouts {
    uint64_t colours[array_length(levels)];
    int64_t key;
};

static uint64_t colour_of_resource(const char *type)
{
    uint64_t host = library_engine->self->contact.host;
    if (strcmp(type, SHARED_MEMORY) == 0)
        return context_derive(host, NULL, 0) | 1;
    int place = hardware_locate(type);
    return place < 0 ? NO_COLOUR : context_derive(host, &place, sizeof place) | 1;
}

static uint64_t colour_of_process_set(const char *name)
{
    struct process_id self = library_engine->self->contact.id;
    if (strcasecmp(name, "mpi://WORLD") == 0)
        return context_derive(self.world, NULL, 0) | 1;
    return strcasecmp(name, "mpi://SELF") == 0 ? context_derive(0, &self, sizeof self) | 1 : NO_COLOUR;
}

static int locate(int type, const struct info *info, uint64_t *colours)
{
    const char *resource = info_find(info, RESOURCE_KEY), *process_set = info_find(info, "mpi_pset_name");
    if (type == MPI_COMM_TYPE_SHARED) {
        colours[0] = colour_of_resource(SHARED_MEMORY);
    } else if (type == MPI_COMM_TYPE_HW_UNGUIDED) {
        for (size_t level = 0; level < array_length(levels); level++)
            colours[level] = colour_of_resource(levels[level]);
    } else if (type == MPI_COMM_TYPE_HW_GUIDED || type == MPI_COMM_TYPE_RESOURCE_GUIDED) {
        if (resource)
            colours[0] = colour_of_resource(resource);
        else if (process_set && type == MPI_COMM_TYPE_RESOURCE_GUIDED)
            colours[0] = colour_of_process_set(process_set);
    } else if (type != MPI_UNDEFINED) {
        return error_detail(MPI_ERR_ARG, "split_type is %d, which is no MPI_COMM_TYPE_ constant", type);
    }
    return MPI_SUCCESS;
}

/* The first level that does not hold all who take part in one resource; failing that, one past the last. */
static size_t find_dividing_level(const struct whereabouts *all, int count, const struct whereabouts *mine)
{
    for (size_t level = 0; level < array_length(levels); level++)
        for (int i = 0; i < count; i++)
            if (all[i].colours[0] != NO_COLOUR && all[i].colours[level] != mine->colours[level])
                return level;
    return array_length(levels);
}

int constructor_split_type(struct comm *comm, int type, int key, struct info *info, struct comm **result)
{
    struct whereabouts mine = {.key = key};
    int error = locate(type, info, mine.colours), count = count_members(comm);
    if (error)
        return error;
    uint64_t occasion = comm_next_id(comm, 0);
    struct whereabouts *all = memory_zeroed(count, sizeof *all);
    struct wish *wishes = memory_zeroed(count, sizeof *wishes);
    error = coll_scope_allgather(&mine, all, sizeof mine, comm, COLL_BOTH_GROUPS, &coll_blocking);
    /* Which level the others have chosen is not known here. */
    for (size_t level = 0; error && level < array_length(levels); level++)
        revoke_part(occasion, mine.colours[level]);
    size_t level = !error && type == MPI_COMM_TYPE_HW_UNGUIDED ? find_dividing_level(all, count, &mine) : 0;
    for (int i = 0; level < array_length(levels) && i < count; i++)
        wishes[i] = (struct wish){.colour = all[i].colours[level], .key = (int32_t)all[i].key};
    *result = error ? NULL : grant(comm, occasion, wishes);
    free(all);
    free(wishes);
    if (!*result)
        return error;
    comm_set_info(*result, info);
    if (type == MPI_COMM_TYPE_HW_UNGUIDED) {
        (*result)->hints = (*result)->hints ? (*result)->hints : info_new();
        info_put((*result)->hints, RESOURCE_KEY, levels[level]);
        if (info)
            info_put(info, RESOURCE_KEY, levels[level]);
    }
    return MPI_SUCCESS;
}
