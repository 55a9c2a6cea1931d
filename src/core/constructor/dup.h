/* MPI_Comm_dup in all its forms. all_constructors.h has the rules of all constructors. */
#pragma once

#include "core/comm/comm.h"
#include "core/progress/request.h"

/* With a request it does not block. `info` may be NULL. */
int constructor_duplicate(struct comm *comm, struct info *info, struct comm **result,
                          struct request **request);
/* For the library's own use: the same groups in a new context, with no attributes or topology. Every member
 * calls it, but it is local and cannot fail. Give it up with comm_abandon. */
struct comm *constructor_duplicate_internal(struct comm *comm);
