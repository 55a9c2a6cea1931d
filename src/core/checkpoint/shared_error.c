#include "core/checkpoint/shared_error.h"

#include "core/coll/internal_collectives.h"
#include "core/runtime/error_detail.h"

#include <stdio.h>

int shared_error(struct comm *comm, int error)
{
    struct {
        int error_class;
        char text[380];
    } report = {.error_class = error};
    if (error)
        snprintf(report.text, sizeof report.text, "%s", error_detail_take(error));
    int reporter = error ? comm->rank : comm->size;
    int failure = coll_scope_allreduce(MPI_IN_PLACE, &reporter, 1, MPI_INT, MPI_MIN, comm, COLL_LOCAL_GROUP,
                                       &coll_blocking);
    if (failure || reporter == comm->size)
        return failure;
    failure = coll_scope_bcast(&report, sizeof report, reporter, comm, COLL_LOCAL_GROUP, &coll_blocking);
    if (failure)
        return failure;
    if (reporter == comm->rank)
        return error_detail(report.error_class, "%s", report.text);
    return error_detail(report.error_class, "at rank %d: %s", reporter, report.text);
}
