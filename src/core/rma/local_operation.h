/* One access to memory that this process can reach, whoever asked for it. Call with the global lock held. */
#pragma once

#include "core/engine/transfer.h"
#include "core/op/op.h"

enum rma_kind { RMA_PUT, RMA_GET, RMA_ACCUMULATE, RMA_COMPARE_AND_SWAP };
enum { RMA_MAX_VALUE_BYTES = 32 }; /* of a basic datatype */

/* It acts on the bytes [offset, offset + length) of the target's packed form. */
struct rma_operation {
    enum rma_kind kind;
    const struct op *op;
    struct buffer target;
    MPI_Count offset;
    size_t length;
    const void *operand; /* packed. For a swap the expected value follows */
    void *former;        /* packed; NULL if it is not wanted */
};
void rma_operation_apply(const struct rma_operation *operation);

/* Finds the bytes [*first, *end) within which the data of `count` elements lie, if they start at `start`. The
 * count is positive. False if the numbers overflow. */
static ALWAYS_INLINE bool rma_find_span(MPI_Count start, MPI_Count count, const struct datatype *datatype,
                                        MPI_Count *first, MPI_Count *end)
{
    MPI_Count lowest = 0, highest = 0, to_last = 0;
    return !__builtin_mul_overflow(count - 1, datatype->extent, &to_last) &&
           !__builtin_add_overflow(start, datatype->true_lower_bound, &lowest) &&
           !__builtin_add_overflow(lowest, datatype->true_extent, &highest) &&
           !__builtin_add_overflow(lowest, to_last < 0 ? to_last : 0, first) &&
           !__builtin_add_overflow(highest, to_last > 0 ? to_last : 0, end);
}
