#include "core/rma/local_operation.h"

#include "core/datatype/pack.h"
#include "core/op/apply.h"

#include <assert.h>
#include <string.h>

void rma_operation_apply(const struct rma_operation *operation)
{
    const struct buffer *target = &operation->target;
    const char *operand = operation->operand;
    MPI_Count offset = operation->offset;
    size_t length = operation->length;
    if (operation->former)
        datatype_pack(target->datatype, target->address, offset, operation->former, length);
    switch (operation->kind) {
    case RMA_GET:
        break;
    case RMA_PUT:
        datatype_unpack(target->datatype, target->address, offset, operand, length);
        break;
    case RMA_ACCUMULATE:
        if (operation->op->code != OP_NO_OP)
            op_apply_packed(operation->op, target->datatype, target->address, offset, operand, length);
        break;
    case RMA_COMPARE_AND_SWAP:
        assert(operation->former);
        if (memcmp(operation->former, operand + length, length) == 0)
            datatype_unpack(target->datatype, target->address, offset, operand, length);
        break;
    }
}
