/* The making and freeing of windows, and what they say of themselves. */
#include "core/rma/window.h"

#include "base/memory.h"
#include "base/settings.h"
#include "core/coll/coll.h"
#include "core/constructor/constructor.h"
#include "core/runtime/problem.h"
#include "core/runtime/progress.h"

#include <stdio.h>
#include <utlist.h>

struct window *window_table;

static const int keys[] = {MPI_WIN_BASE, MPI_WIN_SIZE, MPI_WIN_DISP_UNIT, MPI_WIN_CREATE_FLAVOR,
                           MPI_WIN_MODEL};

static struct attribute_value *find_predefined(struct object *object, int key)
{
    for (size_t i = 0; i < array_length(keys); i++)
        if (keys[i] == key)
            return &((struct window *)object)->predefined[i];
    return NULL;
}

__attribute__((constructor)) static void register_attributes(void)
{
    attribute_register_holder(
        OBJECT_WINDOW, (struct attribute_holder){offsetof(struct window, attributes), find_predefined});
}

static void describe(struct window *window, struct info *info)
{
    static const char *const hints[][2] = {{"no_locks", "false"},
                                           {"accumulate_ordering", "rar,raw,war,waw"},
                                           {"accumulate_ops", "same_op_no_op"},
                                           {"same_size", "false"},
                                           {"same_disp_unit", "false"},
                                           {"mpi_accumulate_granularity", "0"},
                                           {"alloc_shared_noncontig", "false"}};
    const struct member_state *own = &window->members[window->comm->rank];
    window->predefined[0] = (struct attribute_value){ATTRIBUTE_POINTER, .pointer = own->base};
    window->predefined[1] = (struct attribute_value){ATTRIBUTE_ADDRESS, .address = own->size};
    window->predefined[2] = (struct attribute_value){ATTRIBUTE_INTEGER, .integer = (int)own->unit};
    window->predefined[3] = (struct attribute_value){ATTRIBUTE_INTEGER, .integer = window->flavor};
    window->predefined[4] = (struct attribute_value){ATTRIBUTE_INTEGER, .integer = MPI_WIN_UNIFIED};
    window->hints = info_new();
    for (size_t i = 0; i < array_length(hints); i++)
        info_put(window->hints, hints[i][0], hints[i][1]);
    window_set_info(window, info);
    info_put(window->hints, "mpi_memory_alloc_kinds", "mpi,system");
}

int window_set_info(struct window *window, struct info *info)
{
    for (int i = 0; info && i < info->count; i++)
        if (info_find(window->hints, info->pairs[i].key))
            info_put(window->hints, info->pairs[i].key, info->pairs[i].value);
    return MPI_SUCCESS;
}

int window_get_name(struct window *window, char *name, int *length)
{
    if (window)
        return comm_get_name(window->comm, name, length);
    *length = snprintf(name, MPI_MAX_OBJECT_NAME, "MPI_WIN_NULL");
    return MPI_SUCCESS;
}

int window_get_info(struct window *window, struct info **info)
{
    *info = info_copy(window->hints);
    return MPI_SUCCESS;
}

static void destroy(struct window *window)
{
    HASH_DEL(window_table, window);
    segment_destroy(window);
    while (window->attachments)
        window_detach(window, (void *)window->attachments->base); // NOLINT(*Malloc): it unlinks the first
    comm_abandon(window->comm);
    comm_release(window->comm);
    errhandler_release(window->errors.handler);
    info_destroy(window->hints);
    object_destroy(&window->object);
    free(window->allocation);
    free(window->members);
    free(window);
}

/* Says whether all the members may share a segment. */
static int exchange_sizes(struct window *window, bool *can_share)
{
    struct comm *comm = window->comm;
    struct {
        MPI_Aint size, unit, shares;
    } *all = memory_zeroed((size_t)comm->size, sizeof *all), *own = &all[comm->rank];
    own->size = window->members[comm->rank].size;
    own->unit = window->members[comm->rank].unit;
    own->shares = window->flavor == MPI_WIN_FLAVOR_SHARED ||
                  (window->flavor == MPI_WIN_FLAVOR_ALLOCATE && settings.transport == TRANSPORT_AUTO);
    int error = coll_span_allgather(MPI_IN_PLACE, all, sizeof *all, comm, COLL_LOCAL_GROUP, &coll_blocking);
    *can_share = true;
    for (int rank = 0; rank < comm->size && !error; rank++) {
        const struct member *member = &window_process(window, rank)->member;
        window->members[rank].size = all[rank].size;
        window->members[rank].unit = all[rank].unit;
        *can_share &= all[rank].shares && member->host == process_self->member.host &&
                      member->pid_space == process_self->member.pid_space;
    }
    free(all);
    return error;
}

/* Nobody goes on to access a window whose memory some member lacks, or does not have yet. */
static int allocate_privately(struct window *window, struct info *info)
{
    struct member_state *own = &window->members[window->comm->rank];
    long long alignment = info_find_integer(info, "mpi_minimum_memory_alignment", 64);
    int failed = posix_memalign(&window->allocation,
                                alignment > 64 && !(alignment & (alignment - 1)) ? (size_t)alignment : 64,
                                (size_t)own->size) != 0;
    own->base = window->allocation;
    int error = coll_span_allreduce(MPI_IN_PLACE, &failed, 1, MPI_INT, MPI_MAX, window->comm,
                                    COLL_LOCAL_GROUP, &coll_blocking);
    return error || !failed ? error
                            : problem(MPI_ERR_NO_MEM, "a member cannot allocate its part of the window");
}

static int furnish(struct window *window, struct info *info)
{
    bool can_share, is_shared = window->flavor == MPI_WIN_FLAVOR_SHARED;
    int error = exchange_sizes(window, &can_share);
    if (error)
        return error;
    if (can_share)
        return segment_create(window, is_shared && !info_find_boolean(info, "alloc_shared_noncontig", false));
    if (is_shared)
        return problem(MPI_ERR_RMA_SHARED, "the members of comm are not on one host");
    return window->flavor == MPI_WIN_FLAVOR_ALLOCATE ? allocate_privately(window, info) : MPI_SUCCESS;
}

int window_create(int flavor, void *base, MPI_Aint size, MPI_Aint unit, struct info *info, struct comm *comm,
                  void *result, struct window **created)
{
    if (size < 0)
        return problem(MPI_ERR_SIZE, "size is %lld, but must not be negative", (long long)size);
    if (unit <= 0)
        return problem(MPI_ERR_DISP, "disp_unit is %lld, but must be positive", (long long)unit);
    if (flavor == MPI_WIN_FLAVOR_CREATE && size && !base)
        return problem(MPI_ERR_ARG, "base is NULL, but size is %lld", (long long)size);
    /* On the parent, so that its revocation releases those who wait for a member that has turned to recovery.
     */
    int error = coll_barrier(comm, &coll_blocking);
    struct comm *own_comm = constructor_duplicate_bare(comm);
    if (error) {
        comm_abandon(own_comm);
        return error;
    }
    struct window *window = memory_allocate(sizeof *window);
    *window = (struct window){.comm = comm_retain(own_comm), .id = own_comm->id, .flavor = flavor};
    object_create(&window->object, OBJECT_WINDOW);
    window->errors.handler = errhandler_predefined(MPI_ERRORS_ARE_FATAL);
    window->members = memory_zeroed((size_t)comm->size, sizeof *window->members);
    window->members[comm->rank] = (struct member_state){.size = size, .unit = unit, .base = base};
    HASH_ADD(hh, window_table, id, sizeof window->id, window);
    error = furnish(window, info);
    if (error) {
        destroy(window);
        return error;
    }
    describe(window, info);
    if (!window->segment)
        progress_hold_background();
    if (result)
        memcpy(result, &window->members[comm->rank].base, sizeof(void *));
    *created = window;
    return MPI_SUCCESS;
}

/* After a failure or a revocation no epoch can be closed, and the window is freed all the same. */
int window_free(struct window *window)
{
    progress_heed();
    bool is_whole = comm_check_whole(window->comm) == MPI_SUCCESS;
    if (is_whole && (window->lock_count || window->is_started || window->is_posted))
        return problem(MPI_ERR_RMA_SYNC, "an epoch of the window is still open");
    int error = attributes_delete_all(window);
    if (error)
        return error;
    for (int rank = 0; rank < window->comm->size; rank++)
        messages_await(window, rank);
    coll_barrier(window->comm, &coll_blocking);
    if (!window->segment)
        progress_release_background();
    destroy(window);
    return MPI_SUCCESS;
}

int window_query(struct window *window, int rank, MPI_Aint *size, MPI_Aint *unit, void *address)
{
    if (window->flavor == MPI_WIN_FLAVOR_DYNAMIC)
        return problem(MPI_ERR_RMA_FLAVOR, "win is a dynamic window");
    if (rank == MPI_PROC_NULL)
        for (rank = 0;
             rank + 1 < window->comm->size && !(window->members[rank].base && window->members[rank].size);)
            rank++;
    if (rank < 0 || rank >= window->comm->size)
        return problem(MPI_ERR_RANK, "rank is %d, but the window has %d ranks", rank, window->comm->size);
    const struct member_state *member = &window->members[rank];
    *size = member->base ? member->size : 0;
    *unit = member->unit;
    memcpy(address, &member->base, sizeof member->base);
    return MPI_SUCCESS;
}

int window_attach(struct window *window, void *base, MPI_Aint size)
{
    if (window->flavor != MPI_WIN_FLAVOR_DYNAMIC)
        return problem(MPI_ERR_RMA_FLAVOR, "win is not a dynamic window");
    if (size < 0)
        return problem(MPI_ERR_SIZE, "size is %lld, but must not be negative", (long long)size);
    struct attachment attachment = {(uintptr_t)base, (uintptr_t)base + (uintptr_t)size, window->attachments};
    window->attachments = memory_copy(&attachment, sizeof attachment);
    return MPI_SUCCESS;
}

int window_detach(struct window *window, const void *base)
{
    struct attachment *attachment;
    LL_SEARCH_SCALAR(window->attachments, attachment, base, (uintptr_t)base);
    if (!attachment)
        return problem(window->flavor == MPI_WIN_FLAVOR_DYNAMIC ? MPI_ERR_RMA_ATTACH : MPI_ERR_RMA_FLAVOR,
                       "base is %p, which is not attached", base);
    LL_DELETE(window->attachments, attachment);
    free(attachment);
    return MPI_SUCCESS;
}
