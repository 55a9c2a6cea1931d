/* Makes one member's error that of all, in the steps of a collective call on a window or a file. Call with
 * the global lock held. */
#pragma once

#include "core/comm/comm.h"

/* Collective. Returns the caller's own explained error; else that of the lowest rank that has one, with its
 * explanation; else that of the exchange. Sets `*all_have_error`, unless that is NULL, if it returns an error
 * and every member is known to get one. */
int collective_error_share(struct comm *comm, int error, bool *all_have_error);
