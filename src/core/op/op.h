/* Reduction operations, predefined and user-defined. Operations are counted by reference; predefined ones are
 * static. Call with the global lock held, which stays closed while a user's function runs.
 *
 * Throughout, the left operand is the one from the lower ranks. */
#pragma once

#include "core/datatype/datatype.h"

enum op_code {
    OP_SUM,
    OP_PROD,
    OP_MIN,
    OP_MAX,
    OP_LAND,
    OP_LOR,
    OP_LXOR,
    OP_BAND,
    OP_BOR,
    OP_BXOR,
    OP_MINLOC,
    OP_MAXLOC,
    OP_REPLACE,
    OP_NO_OP,
    OP_USER,
};

/* A user's function of any language or form, and the adapter that knows how to call it. */
typedef void op_function(void);
typedef void op_invoker(op_function *function, void *in, void *inout, MPI_Count count, MPI_Datatype datatype);

struct op {
    struct object object;
    enum op_code code;
    bool commutative;
    op_function *function;
    op_invoker *invoker;
    MPI_Count count_limit; /* the invoker never gets a larger count */
};

/* The object behind a predefined handle, such as MPI_SUM. */
static inline struct op *op_predefined(MPI_Op handle)
{
    return (struct op *)object_predefined[(uintptr_t)handle];
}

void op_retain(struct op *op);
void op_release(struct op *op);

/* MPI_SUCCESS if a reduction may apply the operation to the datatype, else MPI_ERR_OP, explained. A
 * predefined operation applies to a derived datatype that is made of one basic type. MPI_REPLACE and
 * MPI_NO_OP are refused. */
int op_check(const struct op *op, const struct datatype *datatype);
/* The same for one-sided accumulation, which takes those two and refuses users' operations. */
int op_check_accumulate(const struct op *op, const struct datatype *datatype);

/* The rest requires that one of the checks has passed. Buffers are laid out as the datatype says. */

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

struct op *op_create_with_invoker(op_function *function, op_invoker *invoker, MPI_Count count_limit,
                                  bool commutative);

/* The standard's functions. */
int op_create(MPI_User_function *function, int commute, struct op **op);
int op_create_large(MPI_User_function_c *function, int commute, struct op **op);
int op_free(struct op *op);
int op_get_commutative(const struct op *op, int *commute);
int op_reduce_local(const void *in, void *inout, MPI_Count count, const struct datatype *datatype,
                    const struct op *op);

/* Makes the predefined operations. */
void op_predefine_all(void);
