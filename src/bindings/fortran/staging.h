/* Staging: copy-in, copy-out temporaries that C gets in place of Fortran variables that it cannot use. One is
 * a contiguous copy of an array section, or room for a handle that is set later. It outlives the call if it
 * is attached to a request or a window.
 *
 * Only the elements that C has changed are copied back, so doing that early or twice is harmless. Any thread
 * may call. Requests and windows are named by their Fortran handles, which are distinct. */
#pragma once

#include "bindings/fortran/array_descriptor.h"
#include "bindings/fortran/convert_arguments.h"

/* A contiguous copy of the array, or the array itself if it is contiguous. */
void *stage_section(struct call_scratch *scratch, const struct array_descriptor *array, bool is_written);
/* For a buffer that C keeps for good, which no copy can stand for: the array itself if it is contiguous, and
 * otherwise MPI_IN_PLACE, which C refuses. */
void *lasting_address(const struct array_descriptor *array);
/* Room for the handle that MPI_Comm_idup sets when it completes. It is copied back to `comm`. */
MPI_Comm *stage_comm(struct call_scratch *scratch, int *comm);

/* One of these two ends a call that may have staged something. The first copies back and frees. The second
 * leaves that until the request or window `handle` completes; `rank` is the target in a window. */
void staging_finish(struct call_scratch *scratch);
void staging_attach(struct call_scratch *scratch, int handle, int rank);

/* Copies in again, before persistent requests start. */
void staging_before_start(const int *requests, int count);
/* After a call that may have completed requests: copies back, and nulls those that C has nulled. */
void staging_after_completion(int *requests, const MPI_Request *now, int count);
/* Before MPI_Request_free. What an incomplete request uses is never freed. */
void staging_before_request_free(int request);
/* The operations on this target, or with MPI_ANY_SOURCE on all, are complete. */
void staging_after_window_sync(int window, int rank);
