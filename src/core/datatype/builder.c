#include "core/datatype/builder.h"

#include "base/memory.h"
#include "base/resource_limit.h"
#include "core/runtime/error_detail.h"

#include <errno.h>
#include <stdlib.h>

struct builder builder_start(void)
{
    struct datatype *datatype = memory_zeroed(1, sizeof *datatype);
    object_create(&datatype->object, OBJECT_DATATYPE);
    datatype->handles = 1;
    datatype->name = "";
    return (struct builder){.datatype = datatype};
}

void *builder_allocate(struct builder *builder, size_t head, size_t count, size_t size)
{
    if (builder->error)
        return NULL;
    size_t bytes = 0;
    struct piece *piece = NULL;
    if (!__builtin_mul_overflow(count, size, &bytes) && bytes < PTRDIFF_MAX / 2)
        piece = calloc(1, sizeof *piece + head + bytes);
    if (!piece) {
        builder->error = error_detail(MPI_ERR_NO_MEM, "there is no memory for a datatype of %zu parts: %s",
                                      count, limit_explain(ENOMEM, LIMIT_MEMORY, bytes).text);
        return NULL;
    }
    piece->next = builder->datatype->pieces;
    builder->datatype->pieces = piece;
    return piece->content;
}

void builder_inherit_types(struct builder *builder, const struct datatype *model)
{
    builder->datatype->basic = model->basic;
    builder->datatype->signature = model->signature;
}

static MPI_Count overflow(struct builder *builder, MPI_Count left, char operation, MPI_Count right)
{
    if (!builder->error)
        builder->error =
            error_detail(MPI_ERR_VALUE_TOO_LARGE,
                         "the datatype's size or bounds need %lld %c %lld bytes, which overflows MPI_Count",
                         (long long)left, operation, (long long)right);
    return 0;
}

MPI_Count builder_add(struct builder *builder, MPI_Count left, MPI_Count right)
{
    MPI_Count sum = 0;
    return __builtin_add_overflow(left, right, &sum) ? overflow(builder, left, '+', right) : sum;
}

MPI_Count builder_multiply(struct builder *builder, MPI_Count left, MPI_Count right)
{
    MPI_Count product = 0;
    return __builtin_mul_overflow(left, right, &product) ? overflow(builder, left, '*', right) : product;
}

MPI_Count builder_subtract(struct builder *builder, MPI_Count left, MPI_Count right)
{
    MPI_Count difference = 0;
    return __builtin_sub_overflow(left, right, &difference) ? overflow(builder, left, '-', right)
                                                            : difference;
}

static void set_bounds(struct builder *builder, const struct shape *shape)
{
    struct datatype *datatype = builder->datatype;
    datatype->true_lower_bound = shape->true_lower;
    datatype->true_extent = builder_subtract(builder, shape->true_upper, shape->true_lower);
    datatype->marked = shape->marked;
    if (shape->marked) {
        datatype->lower_bound = shape->lower;
        datatype->extent = builder_subtract(builder, shape->upper, shape->lower);
        return;
    }
    /* The standard's epsilon, which keeps the next element aligned. */
    MPI_Count excess = shape->alignment ? datatype->true_extent % shape->alignment : 0;
    MPI_Count upper = builder_add(builder, shape->true_upper, excess ? shape->alignment - excess : 0);
    datatype->lower_bound = shape->true_lower;
    datatype->extent = builder_subtract(builder, upper, shape->true_lower);
}

int builder_finish(struct builder *builder, struct shape shape, struct datatype **datatype)
{
    struct datatype *built = builder->datatype;
    set_bounds(builder, &shape);
    if (builder->error) {
        datatype_release(built);
        return builder->error;
    }
    built->size = shape.size;
    built->alignment = shape.alignment;
    built->layout = shape.layout;
    built->dense =
        !shape.size || (shape.layout.count == 1 && !shape.layout.body && built->extent == shape.size);
    if (!shape.size) {
        built->basic = NULL;
        built->signature = NULL;
    }
    *datatype = built;
    return MPI_SUCCESS;
}
