#include "core/rma/shared_error.h"

#include "core/coll/coll.h"
#include "core/runtime/error_detail.h"

#include <stdio.h>

struct report {
    int error;
    char reason[MPI_MAX_ERROR_STRING];
};

int shared_error(struct comm *comm, int error, bool *is_common)
{
    struct report own = {.error = error};
    int reporter = error ? comm->rank : comm->size;
    if (error)
        snprintf(own.reason, sizeof own.reason, "%s", error_detail_take(error));
    struct report first = own;
    int lost = coll_scope_allreduce(MPI_IN_PLACE, &reporter, 1, MPI_INT, MPI_MIN, comm, COLL_LOCAL_GROUP,
                                    &coll_blocking);
    if (!lost && reporter == comm->size)
        return MPI_SUCCESS;
    if (!lost)
        lost = coll_scope_bcast(&first, sizeof first, reporter, comm, COLL_LOCAL_GROUP, &coll_blocking);
    if (is_common)
        *is_common = !lost;
    if (error)
        return error_detail(error, "%s", own.reason);
    if (lost)
        return lost;
    return error_detail(first.error, "at rank %d: %.*s", reporter, (int)sizeof first.reason, first.reason);
}
