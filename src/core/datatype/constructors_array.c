/* The constructors that cut a part out of a multidimensional array. Both work outwards from the dimension
 * that varies fastest, and resize the type map to a whole row after each. */
#include "core/datatype/constructors_array.h"

#include "core/datatype/constructor_args.h"
#include "core/datatype/typemap.h"
#include "core/runtime/error_detail.h"

#include <sys/param.h>

/* The indices of one dimension: blocks of `length` from `first` on, `period` apart, all cut off at `size`. */
struct dimension_range {
    MPI_Count size, first, length, period;
};

/* `extent` is that of the element, and becomes that of the row. */
static struct typemap select_row(struct builder *builder, struct typemap element, MPI_Count *extent,
                                 struct dimension_range range)
{
    MPI_Count step = *extent;
    MPI_Count span = MAX(range.size - range.first, 0);
    *extent = builder_multiply(builder, step, range.size);
    if (builder->error)
        return element;
    MPI_Count periods = span / range.period;
    MPI_Count rest = MIN(span % range.period, range.length);
    if (rest && rest == range.length) {
        periods++;
        rest = 0;
    }
    struct typemap_list row = {0};
    if (periods) {
        struct typemap block = typemap_repeat(builder, element, range.length, step);
        block = typemap_repeat(builder, block, periods, periods > 1 ? range.period * step : 0);
        typemap_list_append(builder, &row, typemap_shift(builder, block, range.first * step));
    }
    if (rest) {
        MPI_Count start = (range.first + periods * range.period) * step;
        typemap_list_append(builder, &row,
                            typemap_shift(builder, typemap_repeat(builder, element, rest, step), start));
    }
    return typemap_resize(builder, typemap_list_finish(builder, &row), 0, *extent);
}

static int dimension_at(int depth, int dimensions, int order)
{
    return order == MPI_ORDER_C ? dimensions - 1 - depth : depth;
}

static int check_array(int dimensions, int order, const char *name, struct counts sizes)
{
    if (dimensions < 1)
        return error_detail(MPI_ERR_ARG, "ndims is %d, but must be positive", dimensions);
    if (order != MPI_ORDER_C && order != MPI_ORDER_FORTRAN)
        return error_detail(MPI_ERR_ARG, "order is %d, but must be MPI_ORDER_C or MPI_ORDER_FORTRAN", order);
    for (int i = 0; i < dimensions; i++)
        if (counts_at(sizes, i) < 0)
            return error_detail(MPI_ERR_ARG, "%s[%d] is %lld, but must not be negative", name, i,
                                (long long)counts_at(sizes, i));
    return MPI_SUCCESS;
}

/* An empty subarray is allowed, as in other libraries: it is how a rank with no share joins a collective. */
static int check_subarray(int dimensions, struct counts sizes, struct counts subsizes, struct counts starts)
{
    for (int i = 0; i < dimensions; i++) {
        long long size = counts_at(sizes, i);
        long long subsize = counts_at(subsizes, i);
        long long start = counts_at(starts, i);
        if (subsize < 0 || subsize > size)
            return error_detail(MPI_ERR_ARG,
                                "array_of_subsizes[%d] is %lld, but must be from 0 to the size, %lld", i,
                                subsize, size);
        if (start < 0 || start > size - subsize)
            return error_detail(MPI_ERR_ARG,
                                "array_of_starts[%d] is %lld, but must be from 0 to %lld to fit %lld of %lld",
                                i, start, size - subsize, subsize, size);
    }
    return MPI_SUCCESS;
}

int datatype_subarray(bool large, int dimensions, struct counts sizes, struct counts subsizes,
                      struct counts starts, int order, struct datatype *oldtype, struct datatype **newtype)
{
    int error = check_array(dimensions, order, "array_of_sizes", sizes);
    if (!error)
        error = check_subarray(dimensions, sizes, subsizes, starts);
    if (error)
        return error;
    enum contents_array counts = contents_array_for(large, CONTENTS_INTEGERS);
    struct constructor_arg arguments[] = {
        ARG_NUMBER(CONTENTS_INTEGERS, dimensions), arg_values(counts, dimensions, sizes),
        arg_values(counts, dimensions, subsizes), arg_values(counts, dimensions, starts),
        ARG_NUMBER(CONTENTS_INTEGERS, order)};
    struct builder builder =
        builder_start_from(MPI_COMBINER_SUBARRAY, arguments, array_length(arguments), oldtype);
    struct typemap typemap = typemap_of(oldtype);
    MPI_Count extent = oldtype->extent;
    for (int depth = 0; depth < dimensions; depth++) {
        int i = dimension_at(depth, dimensions, order);
        struct dimension_range range = {.size = counts_at(sizes, i),
                                        .first = counts_at(starts, i),
                                        .length = counts_at(subsizes, i),
                                        .period = INT64_MAX};
        typemap = select_row(&builder, typemap, &extent, range);
    }
    return typemap_finish_datatype(&builder, typemap, newtype);
}

static int block_length(int argument)
{
    return argument == DARG_LITERAL_DEFAULT ? MPI_DISTRIBUTE_DFLT_DARG : argument;
}

static int check_distribution(int i, long long size, int distribution, int argument, int processes)
{
    if (distribution != MPI_DISTRIBUTE_NONE && distribution != MPI_DISTRIBUTE_BLOCK &&
        distribution != MPI_DISTRIBUTE_CYCLIC)
        return error_detail(MPI_ERR_ARG, "array_of_distribs[%d] is %d, which is no MPI_DISTRIBUTE_ constant",
                            i, distribution);
    if (processes < 1)
        return error_detail(MPI_ERR_ARG, "array_of_psizes[%d] is %d, but must be positive", i, processes);
    if (distribution == MPI_DISTRIBUTE_NONE && processes != 1)
        return error_detail(MPI_ERR_ARG, "array_of_psizes[%d] is %d, but must be 1 for MPI_DISTRIBUTE_NONE",
                            i, processes);
    if (distribution == MPI_DISTRIBUTE_NONE || argument == MPI_DISTRIBUTE_DFLT_DARG)
        return MPI_SUCCESS;
    argument = block_length(argument);
    if (argument < 1)
        return error_detail(MPI_ERR_ARG, "array_of_dargs[%d] is %d, but must be positive", i, argument);
    if (distribution == MPI_DISTRIBUTE_BLOCK && (long long)argument * processes < size)
        return error_detail(MPI_ERR_ARG,
                            "array_of_dargs[%d] is %d, but %d such blocks do not cover the size, %lld", i,
                            argument, processes, size);
    return MPI_SUCCESS;
}

static int check_grid(long long size, int rank, int dimensions, const int processes[])
{
    if (rank < 0 || rank >= size)
        return error_detail(MPI_ERR_RANK, "rank is %d, but size is %lld", rank, size);
    long long product = 1;
    for (int i = 0; i < dimensions && product <= size; i++)
        product *= processes[i];
    if (product != size)
        return error_detail(MPI_ERR_ARG, "size is %lld, which is not the product of array_of_psizes", size);
    return MPI_SUCCESS;
}

/* The grid of processes is in row-major order, whatever the order of the array. */
static int coordinate_in_grid(int rank, int dimension, int dimensions, const int processes[])
{
    for (int i = dimensions - 1; i > dimension; i--)
        rank /= processes[i];
    return rank % processes[dimension];
}

static struct dimension_range distribute(struct builder *builder, MPI_Count size, int distribution,
                                         int argument, int processes, int coordinate)
{
    MPI_Count length = block_length(argument);
    if (distribution == MPI_DISTRIBUTE_NONE || argument == MPI_DISTRIBUTE_DFLT_DARG)
        length = distribution == MPI_DISTRIBUTE_CYCLIC ? 1 : (size - 1) / processes + 1;
    length = MAX(length, 1);
    return (struct dimension_range){.size = size,
                                    .first = builder_multiply(builder, length, coordinate),
                                    .length = length,
                                    .period = builder_multiply(builder, length, processes)};
}

int datatype_darray(bool large, MPI_Count size, int rank, int dimensions, struct counts sizes,
                    const int distributions[], const int arguments[], const int processes[], int order,
                    struct datatype *oldtype, struct datatype **newtype)
{
    int error = check_array(dimensions, order, "array_of_gsizes", sizes);
    for (int i = 0; i < dimensions && !error; i++)
        error = check_distribution(i, counts_at(sizes, i), distributions[i], arguments[i], processes[i]);
    if (!error)
        error = check_grid(size, rank, dimensions, processes);
    if (error)
        return error;
    struct constructor_arg recorded[] = {
        ARG_NUMBER(CONTENTS_INTEGERS, size),
        ARG_NUMBER(CONTENTS_INTEGERS, rank),
        ARG_NUMBER(CONTENTS_INTEGERS, dimensions),
        arg_values(contents_array_for(large, CONTENTS_INTEGERS), dimensions, sizes),
        arg_ints(dimensions, distributions),
        arg_ints(dimensions, arguments),
        arg_ints(dimensions, processes),
        ARG_NUMBER(CONTENTS_INTEGERS, order)};
    struct builder builder =
        builder_start_from(MPI_COMBINER_DARRAY, recorded, array_length(recorded), oldtype);
    struct typemap typemap = typemap_of(oldtype);
    MPI_Count extent = oldtype->extent;
    for (int depth = 0; depth < dimensions; depth++) {
        int i = dimension_at(depth, dimensions, order);
        struct dimension_range range =
            distribute(&builder, counts_at(sizes, i), distributions[i], arguments[i], processes[i],
                       coordinate_in_grid(rank, i, dimensions, processes));
        typemap = select_row(&builder, typemap, &extent, range);
    }
    return typemap_finish_datatype(&builder, typemap, newtype);
}
