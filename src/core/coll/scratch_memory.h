/* Temporary buffers of a collective, which last as long as its schedule. If there is no memory, that becomes
 * the schedule's error, at every start. Call with the global lock held. */
#pragma once

#include "core/coll/schedule.h"

struct buffer scratch_bytes(struct schedule *schedule, MPI_Count bytes);
/* With the count and datatype of `model`. */
void *scratch_for_elements(struct schedule *schedule, MPI_Count count, const struct datatype *type);
static ALWAYS_INLINE struct buffer scratch_like(struct schedule *schedule, struct buffer model)
{
    return buffer_at(model, scratch_for_elements(schedule, model.count, model.datatype));
}

void scratch_free_all(struct schedule *schedule);
