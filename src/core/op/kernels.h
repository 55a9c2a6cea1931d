/* The arithmetic of the predefined operations. Any thread may call these. */
#pragma once

#include "core/op/apply.h"
#include "core/op/op.h"

/* NULL where the compiler lacks the type. It does not ask whether the standard allows the combination. */
op_kernel *kernel_for_value(enum op_code code, const struct datatype *basic);

/* Defines the body of a kernel whose operands are arrays of `type`, a packed struct, which lifts the demand
 * for alignment. `out` may be an operand, but then only at the same index, so the loop may be vectorized. */
#define KERNEL_LOOP(type, statement) INDEPENDENT_ITERATIONS KERNEL_ITERATIONS(type, statement)
/* The same in four times the code. For operands in the cache it saves 5 to 15% of the time. */
#define UNROLLED_KERNEL_LOOP(type, statement) \
    INDEPENDENT_ITERATIONS _Pragma("GCC unroll 4") KERNEL_ITERATIONS(type, statement)
#define KERNEL_ITERATIONS(type, statement)       \
    for (size_t i = 0; i < count; i++) {         \
        const type a = ((const type *)left)[i];  \
        const type b = ((const type *)right)[i]; \
        __typeof__(type) *results = out;         \
        statement;                               \
    }
#define UNALIGNED __attribute__((packed, may_alias))

#ifdef __clang__
#define INDEPENDENT_ITERATIONS
#else
#define INDEPENDENT_ITERATIONS _Pragma("GCC ivdep")
#endif
