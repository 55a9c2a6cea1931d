/* Generalized requests, whose callbacks run without the global lock. Call with it held. */
#pragma once

#include "core/progress/request.h"

extern const struct request_class generalized_class;

int generalized_start(MPI_Grequest_query_function *query, MPI_Grequest_free_function *release,
                      MPI_Grequest_cancel_function *cancel, void *state, struct request **request);
int generalized_complete(struct request *request);
/* Releases the request, and returns what its free function returned. */
int generalized_release(struct request *request);
