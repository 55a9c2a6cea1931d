#include "core/op/apply.h"

#include "core/datatype/dataloop_walk.h"
#include "core/datatype/pack.h"
#include "core/op/kernels.h"
#include "core/op/minloc_maxloc.h"

#include <string.h>
#include <sys/param.h>

enum { STAGING_BYTES = 4096, MAX_BASIC_BYTES = 32 };
enum operand { OPERAND_LEFT, OPERAND_RIGHT, OPERANDS };

/* The kernels of MPI_REPLACE, which gives the left operand, and MPI_NO_OP, which gives the right. A kernel is
 * not told the size of its values, so there are two for each size. */
#define COPYING(size)                                                                           \
    static void take_left_##size(const void *left, const void *right, void *out, size_t count)  \
    {                                                                                           \
        (void)right;                                                                            \
        memmove(out, left, count *(size));                                                      \
    }                                                                                           \
    static void take_right_##size(const void *left, const void *right, void *out, size_t count) \
    {                                                                                           \
        take_left_##size(right, left, out, count);                                              \
    }
#define COPYING_ENTRY(size) [size] = {[OPERAND_LEFT] = take_left_##size, [OPERAND_RIGHT] = take_right_##size},

// clang-format off
/* The sizes of all basic datatypes: powers of two, and the sums of two of them. */
#define EACH_SIZE(X) X(1) X(2) X(3) X(4) X(5) X(6) X(8) X(9) X(10) X(12) X(16) X(17) X(18) X(20) X(24) X(32)
EACH_SIZE(COPYING)
static op_kernel *const copying_kernels[MAX_BASIC_BYTES + 1][OPERANDS] = {EACH_SIZE(COPYING_ENTRY)};
// clang-format on

op_kernel *op_find_kernel(const struct op *op, const struct datatype *datatype)
{
    const struct datatype *basic = datatype->basic;
    if (op->code == OP_USER || !basic)
        return NULL;
    if (op->code <= OP_BXOR)
        return kernel_for_value(op->code, basic);
    if (op->code <= OP_MAXLOC)
        return kernel_for_pair(op->code, basic);
    return copying_kernels[basic->size][op->code == OP_NO_OP ? OPERAND_RIGHT : OPERAND_LEFT];
}

static void apply_user(const struct op *op, const void *in, void *inout, MPI_Count count,
                       const struct datatype *datatype)
{
    for (MPI_Count done = 0, step = 0; done < count; done += step) {
        uintptr_t distance = done * (uintptr_t)datatype->extent;
        step = MIN(count - done, op->count_limit);
        op->invoker(op->function, address_to_pointer((uintptr_t)in + distance),
                    address_to_pointer((uintptr_t)inout + distance), step, object_handle(&datatype->object));
    }
}

/* The most bytes of whole values that fit a staging buffer. */
static size_t staging_step(const struct datatype *datatype)
{
    return STAGING_BYTES - STAGING_BYTES % datatype->basic->size;
}

static void combine_staged(op_kernel *kernel, const void *left, const void *right, void *out, MPI_Count bytes,
                           const struct datatype *datatype)
{
    char lefts[STAGING_BYTES], rights[STAGING_BYTES];
    MPI_Count step = (MPI_Count)staging_step(datatype);
    for (MPI_Count offset = 0; offset < bytes; offset += step) {
        size_t length = MIN(bytes - offset, step);
        datatype_pack(datatype, left, offset, lefts, length);
        datatype_pack(datatype, right, offset, rights, length);
        kernel(lefts, rights, rights, length / datatype->basic->size);
        datatype_unpack(datatype, out, offset, rights, length);
    }
}

void op_combine(const struct op *op, const void *left, const void *right, void *out, MPI_Count count,
                const struct datatype *datatype)
{
    if (op->code == OP_USER) {
        datatype_copy(datatype, right, datatype, out, count * datatype->size);
        apply_user(op, left, out, count, datatype);
        return;
    }
    op_kernel *kernel = op_find_kernel(op, datatype);
    if (!kernel || !count)
        return;
    if (!datatype->dense) {
        combine_staged(kernel, left, right, out, count * datatype->size, datatype);
        return;
    }
    if (datatype != datatype->basic)
        count *= datatype->size / datatype->basic->size;
    kernel(dense_data_start(datatype, left), dense_data_start(datatype, right),
           dense_data_start(datatype, out), count);
}

void op_apply(const struct op *op, const void *in, void *inout, MPI_Count count,
              const struct datatype *datatype)
{
    op_combine(op, in, inout, inout, count, datatype);
}

void op_apply_packed(const struct op *op, const struct datatype *datatype, void *buffer, MPI_Count offset,
                     const void *packed, size_t length)
{
    if (!length || op->code == OP_NO_OP)
        return;
    if (op->code == OP_REPLACE) {
        datatype_unpack(datatype, buffer, offset, packed, length);
        return;
    }
    op_kernel *kernel = op_find_kernel(op, datatype);
    if (datatype->dense) {
        char *data = (char *)dense_data_start(datatype, buffer) + offset;
        kernel(packed, data, data, length / datatype->basic->size);
        return;
    }
    char staging[STAGING_BYTES];
    for (size_t done = 0, step = 0; done < length; done += step) {
        step = MIN(length - done, staging_step(datatype));
        datatype_pack(datatype, buffer, offset + (MPI_Count)done, staging, step);
        kernel((const char *)packed + done, staging, staging, step / datatype->basic->size);
        datatype_unpack(datatype, buffer, offset + (MPI_Count)done, staging, step);
    }
}
