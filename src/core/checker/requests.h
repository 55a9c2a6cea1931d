/* The check that a process completes its requests (CHECK-7). Call with the global lock held. */
#pragma once

#include "base/mpi_function_list.h"
#include "core/progress/request.h"

/* For a request that `function` is about to give to the user. */
void checker_note_request(struct request *request, enum call function);

/* Reports a request that is active, and that the user has not freed. */
void checker_report_active_requests(void);
