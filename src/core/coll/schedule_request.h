/* The request of a nonblocking or persistent collective, which executes recorded steps as the progress engine
 * runs. Call with the global lock held. */
#pragma once

#include "core/coll/blocking_or_request.h"
#include "core/coll/schedule.h"

struct schedule *schedule_request_allocate(void);
/* Makes the request, and starts a nonblocking one.  */
int schedule_request_finish(struct schedule *schedule, const struct coll_form *form);
