#include "core/coll/argument_checks.h"

#include "core/op/op.h"
#include "core/runtime/error_detail.h"

int arguments_check_buffer_slowly(const char *side, const struct buffer *buffer)
{
    const char *type = side[0] ? side : "data";
    if (buffer->count < 0)
        return error_detail(MPI_ERR_COUNT, "%scount is %lld, but must not be negative", side,
                            (long long)buffer->count);
    if (!buffer->datatype)
        return error_detail(MPI_ERR_TYPE, "%stype is MPI_DATATYPE_NULL or has been freed", type);
    if (!buffer->datatype->committed)
        return error_detail(MPI_ERR_TYPE, "%stype has not been given to MPI_Type_commit", type);
    if (!buffer_bytes(*buffer))
        return MPI_SUCCESS;
    if (buffer->address == MPI_IN_PLACE)
        return error_detail(MPI_ERR_BUFFER, "%sbuf is MPI_IN_PLACE, which is not allowed here", side);
    if (!buffer->address && !buffer->datatype->true_lower_bound)
        return error_detail(MPI_ERR_BUFFER, "%sbuf is NULL, but is to hold %lld elements", side,
                            (long long)buffer->count);
    return MPI_SUCCESS;
}

static int check_varied(const char *side, const struct blocks_view *blocks, int index)
{
    struct buffer block = {(void *)blocks->address, counts_at(blocks->counts, index), blocks->datatype};
    if (block.count < 0)
        return error_detail(MPI_ERR_COUNT, "%scounts[%d] is %lld, but must not be negative", side, index,
                            (long long)block.count);
    if (blocks->datatypes)
        block.datatype = object_from_handle(blocks->datatypes[index], OBJECT_DATATYPE);
    /* With MPI_BOTTOM the displacement is the address. It only matters whether that is NULL; doubling keeps a
     * displacement of 1 from being taken for MPI_IN_PLACE. */
    if (!block.address)
        block.address = (void *)(uintptr_t)(2 * counts_at(blocks->displacements, index));
    return arguments_check_buffer(side, &block);
}

int arguments_check_blocks(const char *side, struct blocks_view *blocks, int count)
{
    struct buffer first = {(void *)blocks->address, count ? blocks->count : 0, blocks->datatype};
    int error = MPI_SUCCESS;
    if (!blocks->varied)
        error = arguments_check_buffer(side, &first);
    else if (count && (!blocks->counts.values || !blocks->displacements.values))
        error = error_detail(MPI_ERR_ARG, "%scounts or its displacements are NULL", side);
    for (int index = 0; blocks->varied && index < count && !error; index++)
        error = check_varied(side, blocks, index);
    if (!blocks->datatype)
        blocks->datatype = datatype_predefined(MPI_BYTE);
    return error;
}

int arguments_check_root(int root, const struct comm *comm)
{
    if ((unsigned)root < (unsigned)comm->peers->size ||
        (comm->inter && (root == MPI_ROOT || root == MPI_PROC_NULL)))
        return MPI_SUCCESS;
    return error_detail(MPI_ERR_ROOT, "root is %d, but the %s has %d ranks", root,
                        comm->inter ? "remote group" : "communicator", comm->peers->size);
}

int arguments_check_same_address(const struct buffer *send, const struct buffer *receive)
{
    if (send->datatype != receive->datatype || !send->address || !buffer_bytes(*send) ||
        !buffer_bytes(*receive))
        return MPI_SUCCESS;
    return error_detail(MPI_ERR_BUFFER, "sendbuf and recvbuf are the same memory; use MPI_IN_PLACE");
}

int reduction_check_op_on_elements(const struct op *op, MPI_Count count, struct datatype *datatype)
{
    struct buffer model = {&count, count, datatype}; /* the caller checks the addresses */
    int error = arguments_check_buffer("", &model);
    if (error)
        return error;
    if (!op)
        return error_detail(MPI_ERR_OP, "op is MPI_OP_NULL or has been freed");
    return op_check(op, datatype);
}
