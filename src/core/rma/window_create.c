#include "core/rma/window_create.h"

#include "base/memory.h"
#include "base/resource_limit.h"
#include "base/settings.h"
#include "core/coll/coll.h"
#include "core/constructor/all_constructors.h"
#include "core/constructor/failure_handling.h"
#include "core/engine/library_engine.h"
#include "core/progress/progress_thread.h"
#include "core/rma/collective_error.h"
#include "core/rma/shared_segment.h"
#include "core/rma/window.h"
#include "core/rma/window_free.h"
#include "core/runtime/error_detail.h"

enum { MIN_ALIGNMENT = 64 };

static int check_arguments(const struct window_arguments *arguments)
{
    long long size = arguments->size;
    long long unit = arguments->unit;
    if (size < 0)
        return error_detail(MPI_ERR_SIZE, "size is %lld, but must not be negative", size);
    if (unit <= 0)
        return error_detail(MPI_ERR_DISP, "disp_unit is %lld, but must be positive", unit);
    if (arguments->flavor == MPI_WIN_FLAVOR_CREATE && size && !arguments->base)
        return error_detail(MPI_ERR_ARG, "base is NULL, but size is %lld", size);
    return MPI_SUCCESS;
}

struct member_arguments {
    MPI_Aint size, unit;
    int32_t is_valid, shares;
};

/* Finds whether all the members' arguments are valid, and whether they may share a segment. */
static int exchange_sizes(struct window *window, const struct window_arguments *arguments, bool *are_valid,
                          bool *can_share)
{
    struct comm *comm = window->comm;
    struct member_arguments *all = memory_zeroed((size_t)comm->size, sizeof *all);
    struct member_arguments *own = &all[comm->rank];
    own->size = arguments->size;
    own->unit = arguments->unit;
    own->is_valid = check_arguments(arguments) == MPI_SUCCESS;
    own->shares = window->flavor == MPI_WIN_FLAVOR_SHARED ||
                  (window->flavor == MPI_WIN_FLAVOR_ALLOCATE && settings.transport == TRANSPORT_AUTO);
    int error = coll_scope_allgather(MPI_IN_PLACE, all, sizeof *all, comm, COLL_LOCAL_GROUP, &coll_blocking);
    *are_valid = true;
    *can_share = true;
    for (int rank = 0; rank < comm->size && !error; rank++) {
        window->members[rank].size = all[rank].size;
        window->members[rank].unit = all[rank].unit;
        if (!all[rank].is_valid || all[rank].size < 0 || all[rank].unit <= 0)
            *are_valid = false;
        bool is_on_this_host = window_process(window, rank)->member.host == library_engine->self->member.host;
        if (!all[rank].shares || !is_on_this_host)
            *can_share = false;
    }
    free(all);
    return error;
}

static int allocate_privately(struct window *window, struct info *info)
{
    struct window_member *own = &window->members[window->comm->rank];
    long long alignment = info_find_integer(info, "mpi_minimum_memory_alignment", MIN_ALIGNMENT);
    if (alignment < MIN_ALIGNMENT || __builtin_popcountll((unsigned long long)alignment) != 1)
        alignment = MIN_ALIGNMENT;
    int number = posix_memalign(&window->allocation, (size_t)alignment, (size_t)own->size);
    if (number)
        return error_detail(MPI_ERR_NO_MEM, "cannot allocate %lld bytes: %s", (long long)own->size,
                            limit_explain(number, LIMIT_MEMORY, (uint64_t)own->size).text);
    own->base = window->allocation;
    return MPI_SUCCESS;
}

/* This member's part of a window without a segment. */
static int prepare_to_serve(struct window *window, struct info *info)
{
    if (window->flavor == MPI_WIN_FLAVOR_SHARED)
        return error_detail(MPI_ERR_RMA_SHARED, "the members of comm are not on one host");
    int error = window->flavor == MPI_WIN_FLAVOR_ALLOCATE ? allocate_privately(window, info) : MPI_SUCCESS;
    if (error)
        return error;
    /* Origins wait for replies inside their calls, even in MPI_Rget, so this process must reply whatever it
     * does. */
    progress_thread_hold(library_progress);
    window->holds_progress_thread = true;
    return MPI_SUCCESS;
}

static int set_up_memory(struct window *window, const struct window_arguments *arguments,
                         bool *all_have_error)
{
    bool are_valid, can_share;
    int error = exchange_sizes(window, arguments, &are_valid, &can_share);
    if (error)
        return error;
    if (!are_valid)
        return collective_error_share(window->comm, check_arguments(arguments), all_have_error);
    if (!can_share)
        return collective_error_share(window->comm, prepare_to_serve(window, arguments->info),
                                      all_have_error);
    bool is_contiguous = window->flavor == MPI_WIN_FLAVOR_SHARED &&
                         !info_find_boolean(arguments->info, "alloc_shared_noncontig", false);
    return segment_create(window, is_contiguous, all_have_error);
}

int window_create_on(struct comm *comm, const struct window_arguments *arguments, void *address,
                     struct window **created, bool *all_have_error)
{
    struct window *window = memory_allocate(sizeof *window);
    *window = (struct window){.comm = comm_retain(comm), .id = comm->id, .flavor = arguments->flavor};
    object_create(&window->object, OBJECT_WINDOW);
    window->errors.handler = errhandler_predefined(MPI_ERRORS_ARE_FATAL);
    window->members = memory_zeroed((size_t)comm->size, sizeof *window->members);
    window->members[comm->rank].base = arguments->base;
    HASH_ADD(hh, window_table, id, sizeof window->id, window);
    int error = set_up_memory(window, arguments, all_have_error);
    if (error) {
        window_destroy(window);
        return error;
    }
    window_set_attributes_and_hints(window, arguments->info);
    memcpy(address, &window->members[comm->rank].base, sizeof(void *));
    *created = window;
    return MPI_SUCCESS;
}

int window_end_construction(struct construction *construction, const struct comm *parent, int error,
                            bool all_have_error)
{
    if (error && all_have_error) {
        construction_cancel(construction);
        return error;
    }
    error = construction_end(construction, error);
    /* Another member revokes the new communicator when it learns of a failure, which is the cause to name. */
    int cause = error == MPIX_ERR_REVOKED ? comm_check_whole(parent) : MPI_SUCCESS;
    return cause ? cause : error;
}

int window_create(int flavor, void *base, MPI_Aint size, MPI_Aint unit, struct info *info, struct comm *comm,
                  void *result, struct window **created)
{
    struct window_arguments arguments = {
        .flavor = flavor, .base = base, .size = size, .unit = unit, .info = info};
    struct comm *own_comm = constructor_duplicate_internal(comm);
    struct construction construction;
    struct window *window = NULL;
    bool all_have_error = false;
    construction_begin(&construction, comm, own_comm->id);
    int error = window_create_on(own_comm, &arguments, &base, &window, &all_have_error);
    error = window_end_construction(&construction, comm, error, all_have_error);
    if (error) {
        if (window)
            window_destroy(window);
        comm_abandon(own_comm);
        return error;
    }
    if (result)
        memcpy(result, &base, sizeof base);
    *created = window;
    return MPI_SUCCESS;
}
