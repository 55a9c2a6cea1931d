#include "core/coll/partial_result.h"

#include "core/coll/scratch_memory.h"
#include "core/op/op.h"

/* The scratch buffer that does not hold the value. */
static struct buffer unused_scratch(struct schedule *schedule, struct partial_result *partial)
{
    bool first_holds_value = partial->allocated && partial->scratch[0] == partial->value.address;
    int slot = first_holds_value ? 1 : 0;
    if (slot == partial->allocated)
        partial->scratch[partial->allocated++] = scratch_like(schedule, partial->value).address;
    return buffer_at(partial->value, partial->scratch[slot]);
}

void partial_receive_and_combine(struct schedule *schedule, struct partial_result *partial, int peer,
                                 bool from_lower, void *const *final)
{
    struct buffer arrival = unused_scratch(schedule, partial);
    struct buffer own = partial->value;
    schedule_receive(schedule, peer, arrival);
    schedule_wait(schedule);
    bool predefined = schedule->op->code != OP_USER;
    struct buffer out = final && predefined ? buffer_at(own, *final) : arrival;
    if (!from_lower) {
        schedule_combine(schedule, own.address, arrival.address, out);
    } else {
        /* A user's function overwrites its right operand, which may be the input here. So it gets a copy. */
        if (!predefined) {
            partial->value = arrival;
            out = unused_scratch(schedule, partial);
        }
        schedule_combine(schedule, arrival.address, own.address, out);
    }
    partial->value = out;
}
