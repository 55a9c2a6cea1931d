/* Passes a file descriptor to the other processes of a host. Call with the global lock held. */
#pragma once

#include "core/comm/comm.h"

/* Collective, among members of one host. Rank 0 gives `*descriptor`, or the explained `error` that kept it
 * from having one. The others give -1, and receive a duplicate. Whatever the result, the caller closes a
 * descriptor that is not -1. Errors are as those of collective_error_share. */
int descriptor_broadcast(struct comm *comm, int error, int *descriptor, bool *all_have_error);
