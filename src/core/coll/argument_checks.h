/* The checks of a collective's arguments, which matter at some ranks and not at others. Each returns an
 * explained error. `side` is "send", "recv" or "", as the standard's names of the arguments begin. */
#pragma once

#include "core/coll/buffer_blocks.h"

COLD int arguments_check_buffer_slowly(const char *side, const struct buffer *buffer);
/* An empty buffer with a null datatype is given MPI_BYTE. */
static ALWAYS_INLINE int arguments_check_buffer(const char *side, struct buffer *buffer)
{
    if (likely(buffer->datatype && buffer->datatype->committed && buffer->count >= 0 &&
               (uintptr_t)buffer->address > (uintptr_t)MPI_IN_PLACE))
        return MPI_SUCCESS;
    if (!buffer->datatype && !buffer->count && side[0]) {
        *buffer = buffer_of_bytes(NULL, 0);
        return MPI_SUCCESS;
    }
    return arguments_check_buffer_slowly(side, BUFFER_REFERENCE(*buffer));
}

int arguments_check_blocks(const char *side, struct blocks_view *blocks, int count);
int arguments_check_root(int root, const struct comm *comm);

int arguments_check_same_address(const struct buffer *send, const struct buffer *receive);
/* Refuses two buffers with data that start at the same byte. */
static ALWAYS_INLINE int arguments_check_not_aliased(struct buffer send, struct buffer receive)
{
    if (likely(send.address != receive.address))
        return MPI_SUCCESS;
    return arguments_check_same_address(BUFFER_REFERENCE(send), BUFFER_REFERENCE(receive));
}

static inline bool is_in_place(const void *address, const struct comm *comm)
{
    return address == MPI_IN_PLACE && !comm->inter;
}

static inline bool is_root(int root, const struct comm *comm)
{
    return root == (comm->inter ? MPI_ROOT : comm->rank);
}

int reduction_check_op_on_elements(const struct op *op, MPI_Count count, struct datatype *datatype);
/* The operation, and that it applies to the datatype of `model`. */
static ALWAYS_INLINE int reduction_check_op(const struct op *op, struct buffer model)
{
    return reduction_check_op_on_elements(op, model.count, model.datatype);
}

/* Checks all three, and makes `in` the output if the reduction is in place. */
static ALWAYS_INLINE int reduction_check_arguments(struct buffer *in, struct buffer out, const struct op *op,
                                                   const struct comm *comm)
{
    bool in_place = is_in_place(in->address, comm);
    int error = reduction_check_op(op, *in);
    if (in_place)
        in->address = out.address;
    if (!error)
        error = arguments_check_buffer("recv", &out);
    if (!error)
        error = arguments_check_buffer("send", in);
    return error || in_place ? error : arguments_check_not_aliased(*in, out);
}
