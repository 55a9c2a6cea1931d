#include "core/datatype/constructor_args.h"

/* Joins the arguments that are reported in one of the arrays. */
static void record_array(struct builder *builder, enum contents_array array,
                         const struct constructor_arg *arguments, size_t count)
{
    MPI_Count length = 0;
    for (size_t i = 0; i < count; i++)
        if (arguments[i].array == array)
            length = builder_add(builder, length, arguments[i].length);
    MPI_Count *next = length ? builder_allocate(builder, 0, length, sizeof *next) : NULL;
    builder->datatype->args->numbers[array] = next;
    builder->datatype->args->lengths[array] = length;
    if (!next)
        return;
    for (size_t i = 0; i < count; i++) {
        if (arguments[i].array != array)
            continue;
        for (MPI_Count j = 0; j < arguments[i].length; j++)
            *next++ = counts_at(arguments[i].values, j);
    }
}

void args_record(struct builder *builder, int combiner, const struct constructor_arg *arguments, size_t count,
                 MPI_Count oldtype_count)
{
    struct constructor_args *args =
        builder_allocate(builder, sizeof *args, oldtype_count, sizeof(struct datatype *));
    if (!args)
        return;
    builder->datatype->args = args;
    args->combiner = combiner;
    for (enum contents_array array = 0; array < CONTENTS_ARRAYS; array++)
        record_array(builder, array, arguments, count);
}

void args_add_oldtype(struct builder *builder, struct datatype *oldtype)
{
    struct constructor_args *args = builder->datatype->args;
    if (!args)
        return;
    datatype_retain(oldtype);
    args->datatypes[args->datatype_count++] = oldtype;
}

struct builder builder_start_from(int combiner, const struct constructor_arg *arguments, size_t count,
                                  struct datatype *oldtype)
{
    struct builder builder = builder_start();
    args_record(&builder, combiner, arguments, count, 1);
    args_add_oldtype(&builder, oldtype);
    builder_inherit_types(&builder, oldtype);
    return builder;
}
