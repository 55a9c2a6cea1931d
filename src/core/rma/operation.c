#include "core/rma/operation.h"

#include <assert.h>
#include <string.h>

void rma_operation_apply(const struct rma_operation *operation)
{
    const struct buffer *target = &operation->target;
    const char *operand = operation->operand;
    MPI_Count offset = operation->offset;
    size_t length = operation->length;
    assert(operation->former || operation->kind != RMA_SWAP);
    if (operation->former)
        datatype_pack(target->datatype, target->address, offset, operation->former, length);
    if (operation->kind == RMA_ACCUMULATE && operation->op->code != OP_NO_OP)
        op_apply_packed(operation->op, target->datatype, target->address, offset, operand, length);
    else if (operation->kind == RMA_PUT ||
             (operation->kind == RMA_SWAP && memcmp(operation->former, operand + length, length) == 0))
        datatype_unpack(target->datatype, target->address, offset, operand, length);
}
