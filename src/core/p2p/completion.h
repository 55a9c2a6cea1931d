/* The wait and test families, and what else is done to a request of any kind. Handles are valid or null.
 * Errors are explained. Call with the global lock held. */
#pragma once

#include "core/progress/request.h"

enum completion_mode {
    COMPLETION_WAIT,
    COMPLETION_TEST,
    COMPLETION_PEEK, /* a test that leaves the requests and their handles as they are */
};

/* `done` is not used by a wait. */
int completion_any(enum completion_mode mode, int count, const MPI_Request *handles, int *index, int *done,
                   MPI_Status *status);
int completion_one(enum completion_mode mode, const MPI_Request *handle, int *done, MPI_Status *status);
int completion_all(enum completion_mode mode, int count, const MPI_Request *handles, int *done,
                   MPI_Status *statuses);
int completion_some(enum completion_mode mode, int count, const MPI_Request *handles, int *done_count,
                    int *indices, MPI_Status *statuses);

int completion_start(int count, const MPI_Request *handles);
int completion_cancel(struct request *request);
int completion_free(struct request *request);
