/* Applies a reduction operation to buffers, which are laid out as the datatype says. op_check or
 * op_check_accumulate must have passed. The left operand is the one from the lower ranks. Call with the
 * global lock held; it stays held while a user's function runs. */
#pragma once

#include <mpi.h>
#include <stddef.h>

struct datatype;
struct op;

/* inout = in op inout, as MPI_Reduce_local does. */
void op_apply(const struct op *op, const void *in, void *inout, MPI_Count count,
              const struct datatype *datatype);
/* out = left op right. `out` may be `right`; it may be `left` only if the operation is predefined. */
void op_combine(const struct op *op, const void *left, const void *right, void *out, MPI_Count count,
                const struct datatype *datatype);

/* out = left op right on `count` values of one basic type in packed form, each of datatype->basic->size
 * bytes. No pointer need be aligned, and `out` may be either operand. The buffer of a dense datatype is its
 * own packed form, from true_lower_bound on. */
typedef void op_kernel(const void *left, const void *right, void *out, size_t count);
/* NULL for a user's operation, and for a datatype without data. */
op_kernel *op_find_kernel(const struct op *op, const struct datatype *datatype);

/* buffer = packed op buffer, on the bytes [offset, offset + length) of the packed form of the elements at
 * `buffer`. The operation is predefined, and both numbers are multiples of datatype->basic->size. */
void op_apply_packed(const struct op *op, const struct datatype *datatype, void *buffer, MPI_Count offset,
                     const void *packed, size_t length);
