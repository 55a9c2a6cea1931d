/* The arithmetic of the predefined operations. Any thread may call these. */
#pragma once

#include "core/op/apply.h"
#include "core/op/op.h"

/* NULL where the compiler lacks the type. It does not ask whether the standard allows the combination. */
op_kernel *kernel_for_value(enum op_code code, const struct datatype *basic);

/* Defines the body of a kernel whose operands are arrays of `type`, a packed struct, which lifts the demand
 * for alignment. `out` may be an operand, but then only at the same index, so the loop may be vectorized. */
#define KERNEL_LOOP(type, statement)     \
    const type *lefts = left;            \
    const type *rights = right;          \
    __typeof__(type) *results = out;     \
    INDEPENDENT_ITERATIONS               \
    for (size_t i = 0; i < count; i++) { \
        const type a = lefts[i];         \
        const type b = rights[i];        \
        statement;                       \
    }
#define UNALIGNED __attribute__((packed, may_alias))

#ifdef __clang__
#define INDEPENDENT_ITERATIONS
#else
#define INDEPENDENT_ITERATIONS _Pragma("GCC ivdep")
#endif
