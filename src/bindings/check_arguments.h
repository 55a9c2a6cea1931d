/* The checks of arguments. Each takes the argument's name and returns MPI_SUCCESS or an explained error. They
 * are on the path of every message, so the test is inline and the explanation is not. */
#pragma once

#include "core/comm/comm.h"
#include "core/datatype/datatype.h"
#include "core/runtime/error_detail.h"
#include "core/runtime/library_phase.h"

#include <stdatomic.h>

COLD void explain_phase(void);
COLD void explain_handle(const char *name, const void *handle, enum object_kind kind);
COLD void explain_rank(int error_class, const char *name, int rank, const struct group *group,
                       const struct comm *comm);

static inline int check_active(void)
{
    if (likely(atomic_load_explicit(&library_phase, memory_order_relaxed) == PHASE_ACTIVE))
        return MPI_SUCCESS;
    explain_phase();
    return MPI_ERR_OTHER;
}

static inline int check_not_null(const char *name, bool given)
{
    return likely(given) ? MPI_SUCCESS : error_detail(MPI_ERR_ARG, "%s is NULL", name);
}

static inline int check_array(const char *name, const void *array, MPI_Count length)
{
    return check_not_null(name, array || length <= 0);
}

static inline int check_not_negative(int error_class, const char *name, long long value)
{
    return likely(value >= 0)
               ? MPI_SUCCESS
               : error_detail(error_class, "%s is %lld, but must not be negative", name, value);
}

static inline int check_count(const char *name, MPI_Count count)
{
    return check_not_negative(MPI_ERR_COUNT, name, count);
}

static inline int check_natural(const char *name, MPI_Count value)
{
    return check_not_negative(MPI_ERR_ARG, name, value);
}

static inline int check_tag(const char *name, int tag)
{
    return check_not_negative(MPI_ERR_TAG, name, tag);
}

static inline int check_any_tag(const char *name, int tag)
{
    return tag == MPI_ANY_TAG ? MPI_SUCCESS : check_tag(name, tag);
}

static inline int check_member(int error_class, const char *name, int rank, const struct group *group,
                               const struct comm *comm)
{
    if (likely((unsigned)rank < (unsigned)group->size))
        return MPI_SUCCESS;
    explain_rank(error_class, name, rank, group, comm);
    return error_class;
}

static inline int check_rank(const char *name, int rank, const struct comm *comm)
{
    return check_member(MPI_ERR_RANK, name, rank, comm->group, comm);
}

static inline int check_root(const char *name, int root, const struct comm *comm)
{
    return check_member(MPI_ERR_ROOT, name, root, comm->group, comm);
}

static inline int check_destination(const char *name, int rank, const struct comm *comm)
{
    return rank == MPI_PROC_NULL ? MPI_SUCCESS : check_member(MPI_ERR_RANK, name, rank, comm->peers, comm);
}

static inline int check_source(const char *name, int rank, const struct comm *comm)
{
    return rank == MPI_ANY_SOURCE ? MPI_SUCCESS : check_destination(name, rank, comm);
}

static inline int handle_error_class(enum object_kind kind)
{
    switch (kind) {
    case OBJECT_COMM:
        return MPI_ERR_COMM;
    case OBJECT_GROUP:
        return MPI_ERR_GROUP;
    case OBJECT_DATATYPE:
        return MPI_ERR_TYPE;
    case OBJECT_OP:
        return MPI_ERR_OP;
    case OBJECT_INFO:
        return MPI_ERR_INFO;
    case OBJECT_ERRHANDLER:
        return MPI_ERR_ERRHANDLER;
    case OBJECT_SESSION:
        return MPI_ERR_SESSION;
    case OBJECT_WINDOW:
        return MPI_ERR_WIN;
    case OBJECT_FILE:
        return MPI_ERR_FILE;
    default:
        return MPI_ERR_REQUEST;
    }
}

/* `object` is what object_from_handle made of the handle. */
static inline int check_object(const char *name, const void *object, const void *handle,
                               enum object_kind kind)
{
    if (likely(object))
        return MPI_SUCCESS;
    explain_handle(name, handle, kind);
    return handle_error_class(kind);
}

static inline int check_handle_or_null(const char *name, const void *handle, enum object_kind kind,
                                       const void *null_handle)
{
    return handle == null_handle ? MPI_SUCCESS
                                 : check_object(name, object_from_handle(handle, kind), handle, kind);
}

int check_requests(const char *name, const MPI_Request *requests, MPI_Count length);
int check_datatypes(const char *name, const MPI_Datatype *datatypes, MPI_Count length);

static inline int check_intracomm(const char *name, const struct comm *comm)
{
    return comm->inter
               ? error_detail(MPI_ERR_COMM, "%s is an intercommunicator, which is not allowed here", name)
               : MPI_SUCCESS;
}

static inline int check_intercomm(const char *name, const struct comm *comm)
{
    return comm->inter ? MPI_SUCCESS : error_detail(MPI_ERR_COMM, "%s is not an intercommunicator", name);
}

static inline int check_committed(const char *name, const struct datatype *datatype)
{
    return likely(datatype->committed)
               ? MPI_SUCCESS
               : error_detail(MPI_ERR_TYPE, "%s has not been given to MPI_Type_commit", name);
}

/* MPI_FILE_NULL has an object too, which only holds an error handler. */
static inline int check_open_file(const char *name, const void *file)
{
    return object_is_predefined(file) ? error_detail(MPI_ERR_FILE, "%s is MPI_FILE_NULL", name) : MPI_SUCCESS;
}

/* NULL is also MPI_BOTTOM, which is right where the datatype holds addresses or there is no data. */
static inline int check_buffer(const char *name, const void *buffer, MPI_Count count,
                               const struct datatype *datatype)
{
    if (likely((uintptr_t)buffer > (uintptr_t)MPI_IN_PLACE) || count == 0 || datatype->size == 0)
        return MPI_SUCCESS;
    if (buffer)
        return error_detail(MPI_ERR_BUFFER, "%s is MPI_IN_PLACE, which is only for collectives", name);
    if (datatype->true_lower_bound != 0)
        return MPI_SUCCESS;
    return error_detail(MPI_ERR_BUFFER, "%s is NULL, but is to hold %lld elements", name, (long long)count);
}
