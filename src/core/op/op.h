/* Reduction operations, predefined and user-defined. Operations are counted by reference; predefined ones are
 * static. Call with the global lock held. */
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

/* A user's operation whose function is called through `invoker`, with at most `count_limit` elements. */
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
