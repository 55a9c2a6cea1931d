#include "core/op/op.h"

#include "base/memory.h"
#include "core/op/apply.h"
#include "core/runtime/error_detail.h"

#include <limits.h>
#include <stdlib.h>

/* Sets of type groups. As in other libraries, characters count as integers, and every integer as a logical.
 */
enum {
    ORDERED = 1 << TYPE_GROUP_INTEGER | 1 << TYPE_GROUP_REAL,
    NUMBERS = ORDERED | 1 << TYPE_GROUP_COMPLEX,
    LOGICALS = 1 << TYPE_GROUP_INTEGER | 1 << TYPE_GROUP_LOGICAL,
    BITS = 1 << TYPE_GROUP_INTEGER | 1 << TYPE_GROUP_BYTE,
    PAIRS = 1 << TYPE_GROUP_PAIR,
    ANYTHING = NUMBERS | LOGICALS | BITS | PAIRS | 1 << TYPE_GROUP_OPAQUE,
};

#define ROW(name, type_groups) [OP_##name] = {MPI_##name, "MPI_" #name, type_groups}

static const struct {
    MPI_Op handle;
    const char *name;
    unsigned type_groups;
} rows[OP_USER] = {
    ROW(SUM, NUMBERS),      ROW(PROD, NUMBERS),   ROW(MIN, ORDERED),   ROW(MAX, ORDERED),
    ROW(LAND, LOGICALS),    ROW(LOR, LOGICALS),   ROW(LXOR, LOGICALS), ROW(BAND, BITS),
    ROW(BOR, BITS),         ROW(BXOR, BITS),      ROW(MINLOC, PAIRS),  ROW(MAXLOC, PAIRS),
    ROW(REPLACE, ANYTHING), ROW(NO_OP, ANYTHING),
};

void op_predefine_all(void)
{
    static struct op predefined[OP_USER];
    for (enum op_code code = 0; code < OP_USER; code++) {
        predefined[code] = (struct op){.code = code, .commutative = code < OP_REPLACE};
        object_predefine(&predefined[code].object, OBJECT_OP, rows[code].handle);
    }
}

void op_retain(struct op *op)
{
    if (op->code == OP_USER)
        op->object.references++;
}

void op_release(struct op *op)
{
    if (op->code != OP_USER || --op->object.references)
        return;
    object_destroy(&op->object);
    free(op);
}

static int check_predefined(const struct op *op, const struct datatype *datatype, bool bytes_are_integers)
{
    const struct datatype *basic = datatype->basic;
    if (!datatype->size)
        return MPI_SUCCESS;
    if (!basic)
        return error_detail(MPI_ERR_OP,
                            "op is %s, which needs one basic type, but the datatype (%s) mixes several",
                            rows[op->code].name, datatype_describe(datatype));
    enum type_group group = basic->type_group;
    if (group == TYPE_GROUP_BYTE && bytes_are_integers)
        group = TYPE_GROUP_INTEGER;
    if (!(rows[op->code].type_groups & 1U << group) || !op_find_kernel(op, datatype))
        return error_detail(MPI_ERR_OP, "op is %s, which is not defined for %s", rows[op->code].name,
                            datatype_describe(basic));
    return MPI_SUCCESS;
}

int op_check(const struct op *op, const struct datatype *datatype)
{
    if (op->code == OP_REPLACE || op->code == OP_NO_OP)
        return error_detail(MPI_ERR_OP, "op is %s, which only one-sided accumulation takes",
                            rows[op->code].name);
    return op->code == OP_USER ? MPI_SUCCESS : check_predefined(op, datatype, false);
}

int op_check_accumulate(const struct op *op, const struct datatype *datatype)
{
    if (op->code == OP_USER)
        return error_detail(MPI_ERR_OP,
                            "op is user-defined, but accumulation takes only predefined operations");
    /* MPICH and Open MPI both accumulate MPI_BYTE as unsigned char. mpi4py passes it, with MPI_SUM, for a
     * buffer that is None. */
    return check_predefined(op, datatype, true);
}

struct op *op_create_with_invoker(op_function *function, op_invoker *invoker, MPI_Count count_limit,
                                  bool commutative)
{
    struct op *op = memory_allocate(sizeof *op);
    *op = (struct op){.code = OP_USER,
                      .commutative = commutative,
                      .function = function,
                      .invoker = invoker,
                      .count_limit = count_limit};
    object_create(&op->object, OBJECT_OP);
    return op;
}

static void invoke(op_function *function, void *in, void *inout, MPI_Count count, MPI_Datatype datatype)
{
    ((MPI_User_function *)function)(in, inout, &(int){(int)count}, &datatype);
}

static void invoke_large(op_function *function, void *in, void *inout, MPI_Count count, MPI_Datatype datatype)
{
    ((MPI_User_function_c *)function)(in, inout, &count, &datatype);
}

int op_create(MPI_User_function *function, int commute, struct op **op)
{
    *op = op_create_with_invoker((op_function *)function, invoke, INT_MAX, commute);
    return MPI_SUCCESS;
}

int op_create_large(MPI_User_function_c *function, int commute, struct op **op)
{
    *op = op_create_with_invoker((op_function *)function, invoke_large, INT64_MAX, commute);
    return MPI_SUCCESS;
}

int op_free(struct op *op)
{
    if (op->code != OP_USER)
        return error_detail(MPI_ERR_OP, "op is %s, which is predefined and cannot be freed",
                            rows[op->code].name);
    op_release(op);
    return MPI_SUCCESS;
}

int op_get_commutative(const struct op *op, int *commute)
{
    *commute = op->commutative;
    return MPI_SUCCESS;
}

int op_reduce_local(const void *in, void *inout, MPI_Count count, const struct datatype *datatype,
                    const struct op *op)
{
    int error = op->code == OP_USER ? MPI_SUCCESS : check_predefined(op, datatype, false);
    if (error || !count)
        return error;
    if (in == MPI_IN_PLACE || inout == MPI_IN_PLACE)
        return error_detail(MPI_ERR_BUFFER, "%s is MPI_IN_PLACE, which a local reduction does not take",
                            in == MPI_IN_PLACE ? "inbuf" : "inoutbuf");
    if (in == inout && datatype->size)
        return error_detail(MPI_ERR_BUFFER, "inbuf and inoutbuf are both %p, but must not overlap", in);
    op_apply(op, in, inout, count, datatype);
    return MPI_SUCCESS;
}
