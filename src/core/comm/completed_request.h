/* The request of an operation that has finished in the call that started it. Call with the global lock held.
 */
#pragma once

#include "core/progress/request.h"

/* The wait or test that reports it frees it. */
struct request *request_create_completed(struct object *parent, int error, MPI_Count bytes);
