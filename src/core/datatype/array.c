/* The constructors that cut a part out of a multidimensional array. Both work outwards from the dimension
 * that varies fastest, and resize the shape to a whole row after each. */
#include "core/datatype/construct.h"
#include "core/datatype/recipe.h"
#include "core/runtime/error_detail.h"

#include <sys/param.h>

/* The indices of one dimension: blocks of `length` from `first` on, `period` apart, all cut off at `size`. */
struct selection {
    MPI_Count size, first, length, period;
};

/* `extent` is that of the element, and becomes that of the row. */
static struct shape select_row(struct builder *builder, struct shape element, MPI_Count *extent,
                               struct selection selection)
{
    MPI_Count step = *extent, span = MAX(selection.size - selection.first, 0);
    *extent = builder_multiply(builder, step, selection.size);
    if (builder->error)
        return element;
    MPI_Count periods = span / selection.period, rest = MIN(span % selection.period, selection.length);
    if (rest && rest == selection.length) {
        periods++;
        rest = 0;
    }
    struct shape_list row = {0};
    if (periods) {
        struct shape block = shape_repeat(builder, element, selection.length, step);
        block = shape_repeat(builder, block, periods, periods > 1 ? selection.period * step : 0);
        shape_list_append(builder, &row, shape_shift(builder, block, selection.first * step));
    }
    if (rest) {
        MPI_Count start = (selection.first + periods * selection.period) * step;
        shape_list_append(builder, &row,
                          shape_shift(builder, shape_repeat(builder, element, rest, step), start));
    }
    return shape_resize(builder, shape_list_finish(builder, &row), 0, *extent);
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
        long long size = counts_at(sizes, i), subsize = counts_at(subsizes, i), start = counts_at(starts, i);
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
    if (error || (error = check_subarray(dimensions, sizes, subsizes, starts)))
        return error;
    enum recipe_array counts = recipe_array_for(large, RECIPE_INTEGERS);
    struct recipe_argument arguments[] = {RECIPE_NUMBER(RECIPE_INTEGERS, dimensions),
                                          {counts, dimensions, sizes},
                                          {counts, dimensions, subsizes},
                                          {counts, dimensions, starts},
                                          RECIPE_NUMBER(RECIPE_INTEGERS, order)};
    struct builder builder =
        recipe_derive(MPI_COMBINER_SUBARRAY, arguments, array_length(arguments), oldtype);
    struct shape shape = shape_of(oldtype);
    MPI_Count extent = oldtype->extent;
    for (int depth = 0; depth < dimensions; depth++) {
        int i = dimension_at(depth, dimensions, order);
        struct selection selection = {counts_at(sizes, i), counts_at(starts, i), counts_at(subsizes, i),
                                      INT64_MAX};
        shape = select_row(&builder, shape, &extent, selection);
    }
    return builder_finish(&builder, shape, newtype);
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

static struct selection distribute(struct builder *builder, MPI_Count size, int distribution, int argument,
                                   int processes, int coordinate)
{
    MPI_Count length = argument;
    if (distribution == MPI_DISTRIBUTE_NONE || argument == MPI_DISTRIBUTE_DFLT_DARG)
        length = distribution == MPI_DISTRIBUTE_CYCLIC ? 1 : (size - 1) / processes + 1;
    length = MAX(length, 1);
    return (struct selection){size, builder_multiply(builder, length, coordinate), length,
                              builder_multiply(builder, length, processes)};
}

int datatype_darray(bool large, MPI_Count size, int rank, int dimensions, struct counts sizes,
                    const int distributions[], const int arguments[], const int processes[], int order,
                    struct datatype *oldtype, struct datatype **newtype)
{
    int error = check_array(dimensions, order, "array_of_gsizes", sizes);
    for (int i = 0; i < dimensions && !error; i++)
        error = check_distribution(i, counts_at(sizes, i), distributions[i], arguments[i], processes[i]);
    if (error || (error = check_grid(size, rank, dimensions, processes)))
        return error;
    struct recipe_argument recorded[] = {RECIPE_NUMBER(RECIPE_INTEGERS, size),
                                         RECIPE_NUMBER(RECIPE_INTEGERS, rank),
                                         RECIPE_NUMBER(RECIPE_INTEGERS, dimensions),
                                         {recipe_array_for(large, RECIPE_INTEGERS), dimensions, sizes},
                                         {RECIPE_INTEGERS, dimensions, {distributions, false}},
                                         {RECIPE_INTEGERS, dimensions, {arguments, false}},
                                         {RECIPE_INTEGERS, dimensions, {processes, false}},
                                         RECIPE_NUMBER(RECIPE_INTEGERS, order)};
    struct builder builder = recipe_derive(MPI_COMBINER_DARRAY, recorded, array_length(recorded), oldtype);
    struct shape shape = shape_of(oldtype);
    MPI_Count extent = oldtype->extent;
    for (int depth = 0; depth < dimensions; depth++) {
        int i = dimension_at(depth, dimensions, order);
        struct selection selection =
            distribute(&builder, counts_at(sizes, i), distributions[i], arguments[i], processes[i],
                       coordinate_in_grid(rank, i, dimensions, processes));
        shape = select_row(&builder, shape, &extent, selection);
    }
    return builder_finish(&builder, shape, newtype);
}
