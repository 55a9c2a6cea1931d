/* Memory that is lent to C in place of a Fortran variable that C cannot use: a contiguous copy of an array
 * section, or room for a handle that is set later. A loan outlives the call if a request or a window keeps
 * it.
 *
 * Only the elements that C has changed are copied back, so doing that early or twice is harmless. Any thread
 * may call. Requests and windows are named by their Fortran handles, which are distinct. */
#pragma once

#include "bindings/fortran/convert.h"

/* How GNU Fortran passes an array of assumed rank. */
struct descriptor {
    char *base;
    ptrdiff_t offset;
    size_t element_bytes;
    int version;
    signed char rank, type;
    short attribute;
    ptrdiff_t span;
    struct dimension {
        ptrdiff_t stride, lower, upper;
    } dimensions[];
};

/* The array itself if it is contiguous. */
void *loan_section(struct scratch *scratch, const struct descriptor *array, bool is_written);
MPI_Comm *loan_comm(struct scratch *scratch, int *comm);

/* One of these two ends a call that may have made loans. `handle` is the request or window that keeps them,
 * and `rank` the target in a window. */
void loans_return(struct scratch *scratch);
void loans_hand_over(struct scratch *scratch, int handle, int rank);

/* Copies in again, before a persistent request starts. */
void loans_refresh(const int *requests, int count);
/* After a call that may have completed requests: copies back, and nulls those that C has nulled. */
void loans_settle_requests(int *requests, const MPI_Request *now, int count);
/* Before MPI_Request_free. What an unfinished request uses stays lent for good. */
void loans_abandon(int request);
/* The operations on this target, or with MPI_ANY_SOURCE on all, are complete. */
void loans_settle_window(int window, int rank);
