/* The first and the last step of every collective, in each of its forms. Between the two, an algorithm issues
 * its steps to the schedule. Call with the global lock held. */
#pragma once

#include "core/coll/blocking_or_request.h"
#include "core/coll/schedule.h"

/* Returns the schedule to use: `storage` for a blocking collective, else one in a new request. */
struct schedule *coll_begin(struct schedule *storage, struct comm *comm, enum coll_scope scope,
                            const struct coll_form *form);
/* Waits for the end, or makes the request. Returns an explained error. */
int coll_end(struct schedule *schedule, const struct coll_form *form);

static inline struct schedule *coll_begin_reduction(struct schedule *storage, struct comm *comm,
                                                    const struct op *op, const struct coll_form *form)
{
    struct schedule *schedule = coll_begin(storage, comm, COLL_BOTH_GROUPS, form);
    schedule->op = op;
    return schedule;
}
