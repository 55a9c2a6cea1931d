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

/* Not the communicator's own context, whose messages `--check` takes for the user's. */
static uint64_t comm_window_id(uint64_t id)
{
    return id ^ 3;
}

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

/* The maximum of each field over the members. That of a negated value gives the minimum. */
struct summary {
    int64_t size, negated_size, unit, negated_unit;
    int64_t negated_first_with_memory;
    int64_t is_invalid, refuses_segment, refuses_table;
};

static bool is_on_one_host(const struct group *group)
{
    uint64_t host;
    return group_host_run(group, 0, &host) == group->size;
}

static int summarize(struct window *window, const struct window_arguments *arguments, struct summary *summary)
{
    struct comm *comm = window->comm;
    bool wants_segment = window->flavor == MPI_WIN_FLAVOR_SHARED ||
                         (window->flavor == MPI_WIN_FLAVOR_ALLOCATE && settings.transport == TRANSPORT_AUTO);
    if (check_arguments(arguments) != MPI_SUCCESS)
        *summary = (struct summary){.is_invalid = true};
    else
        *summary = (struct summary){.size = arguments->size,
                                    .negated_size = -arguments->size,
                                    .unit = arguments->unit,
                                    .negated_unit = -arguments->unit,
                                    .negated_first_with_memory = arguments->size ? -comm->rank : -comm->size,
                                    .refuses_segment = !wants_segment || !is_on_one_host(comm->group),
                                    .refuses_table = comm->size > settings.window_table_limit};
    return coll_scope_allreduce(MPI_IN_PLACE, summary, sizeof *summary / sizeof(int64_t), MPI_INT64_T,
                                MPI_MAX, comm, COLL_LOCAL_GROUP, &coll_blocking);
}

/* A segment's layout needs every part. Otherwise a table only lets an origin find a bad range by itself. */
static int learn_parts(struct window *window, const struct summary *summary)
{
    struct comm *comm = window->comm;
    bool are_alike = summary->size == -summary->negated_size && summary->unit == -summary->negated_unit;
    bool has_table = !summary->refuses_segment || (!are_alike && !summary->refuses_table);
    window->common = (struct window_part){.size = summary->size, .unit = summary->unit};
    window->first_with_memory = summary->size ? (int)-summary->negated_first_with_memory : 0;
    window->only_target_knows_range = window->flavor == MPI_WIN_FLAVOR_DYNAMIC || (!are_alike && !has_table);
    if (!has_table)
        return MPI_SUCCESS;
    window->parts = memory_zeroed((size_t)comm->size, sizeof *window->parts);
    for (int rank = 0; rank < comm->size; rank++)
        window->parts[rank] = window->common;
    if (are_alike)
        return MPI_SUCCESS;
    window->parts[comm->rank] = (struct window_part){.size = window->own.size, .unit = window->own.unit};
    return coll_scope_allgather(MPI_IN_PLACE, window->parts, sizeof *window->parts, comm, COLL_LOCAL_GROUP,
                                &coll_blocking);
}

static int allocate_privately(struct window *window, struct info *info)
{
    struct window_part *own = &window->own;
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
    if (window->parts)
        window->parts[window->comm->rank] = window->own;
    /* Origins wait for replies inside their calls, even in MPI_Rget, so this process must reply whatever it
     * does. */
    progress_thread_hold(library_progress);
    window->holds_progress_thread = true;
    return MPI_SUCCESS;
}

static int set_up_memory(struct window *window, const struct window_arguments *arguments,
                         bool *all_have_error)
{
    struct summary summary;
    int error = summarize(window, arguments, &summary);
    if (error)
        return error;
    if (summary.is_invalid)
        return collective_error_share(window->comm, check_arguments(arguments), all_have_error);
    error = learn_parts(window, &summary);
    if (error)
        return error;
    if (summary.refuses_segment) {
        error = prepare_to_serve(window, arguments->info);
        /* Memory of the user's was there, and could be served, before the summary. */
        bool can_fail = window->flavor == MPI_WIN_FLAVOR_ALLOCATE || window->flavor == MPI_WIN_FLAVOR_SHARED;
        return can_fail ? collective_error_share(window->comm, error, all_have_error) : error;
    }
    bool is_contiguous = window->flavor == MPI_WIN_FLAVOR_SHARED &&
                         !info_find_boolean(arguments->info, "alloc_shared_noncontig", false);
    return segment_create(window, is_contiguous, all_have_error);
}

int window_create_on(struct comm *comm, const struct window_arguments *arguments, void *address,
                     struct window **created, bool *all_have_error)
{
    struct window *window = memory_allocate(sizeof *window);
    *window = (struct window){.comm = comm_retain(comm), .id = comm->id, .flavor = arguments->flavor};
    window->permits.count = 1;
    window->has_terminated_member = group_next_terminated(comm->group, 0) < comm->size;
    object_create(&window->object, OBJECT_WINDOW);
    window->errors.handler = errhandler_predefined(MPI_ERRORS_ARE_FATAL);
    window->own =
        (struct window_part){.size = arguments->size, .unit = arguments->unit, .base = arguments->base};
    window->context = context_open(library_engine, comm_window_id(comm->id));
    HASH_ADD(hh, window_table, id, sizeof window->id, window);
    int error = set_up_memory(window, arguments, all_have_error);
    if (error) {
        window_destroy(window);
        return error;
    }
    window_set_attributes_and_hints(window, arguments->info);
    memcpy(address, &window->own.base, sizeof(void *));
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
