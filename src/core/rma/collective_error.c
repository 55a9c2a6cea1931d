#include "core/rma/collective_error.h"

#include "core/coll/coll.h"
#include "core/runtime/error_detail.h"

#include <stdio.h>

struct rank_error {
    int error;
    char reason[MPI_MAX_ERROR_STRING];
};

int collective_error_share(struct comm *comm, int error, bool *all_have_error)
{
    struct rank_error own = {.error = error};
    int reporter = error ? comm->rank : comm->size;
    if (error)
        snprintf(own.reason, sizeof own.reason, "%s", error_detail_take(error));
    struct rank_error first = own;
    int exchange_error = coll_scope_allreduce(MPI_IN_PLACE, &reporter, 1, MPI_INT, MPI_MIN, comm,
                                              COLL_LOCAL_GROUP, &coll_blocking);
    if (!exchange_error && reporter == comm->size)
        return MPI_SUCCESS;
    if (!exchange_error)
        exchange_error =
            coll_scope_bcast(&first, sizeof first, reporter, comm, COLL_LOCAL_GROUP, &coll_blocking);
    if (all_have_error)
        *all_have_error = !exchange_error;
    if (error)
        return error_detail(error, "%s", own.reason);
    if (exchange_error)
        return exchange_error;
    return error_detail(first.error, "at rank %d: %.*s", reporter, (int)sizeof first.reason, first.reason);
}
