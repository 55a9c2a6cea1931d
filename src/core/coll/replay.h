/* The request of a nonblocking or persistent collective, which takes recorded steps as the progress engine
 * runs. Call from inside the gate. */
#pragma once

#include "core/coll/schedule.h"

struct schedule *replay_allocate(void);
/* Makes the request, and starts a nonblocking one. After an error the schedule is freed. */
int replay_finish(struct schedule *schedule, const struct coll_form *form);
