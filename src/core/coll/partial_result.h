/* A member's partial result of a reduction, which grows by what its peers send. It starts as the user's
 * input, which must not be written, and then moves between two scratch buffers. Call with the global lock
 * held. */
#pragma once

#include "core/coll/schedule.h"

/* Start it zeroed but for `value`. */
struct partial_result {
    struct buffer value;
    void *scratch[2];
    int allocated; /* how many of them */
};

/* `from_lower`: the peer's value stands for lower ranks than this one, and so is the left operand. If `final`
 * is not NULL, the result goes to the address that it holds where the operation allows, which saves a copy.
 */
void partial_receive_and_combine(struct schedule *schedule, struct partial_result *partial, int peer,
                                 bool from_lower, void *const *final);
