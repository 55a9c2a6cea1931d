#include "core/datatype/constructor_common.h"

#include "base/memory.h"
#include "base/resource_limit.h"
#include "core/runtime/error_detail.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct builder builder_start(void)
{
    struct datatype *datatype = memory_zeroed(1, sizeof *datatype);
    object_create(&datatype->object, OBJECT_DATATYPE);
    datatype->handles = 1;
    datatype->name = "";
    return (struct builder){.datatype = datatype};
}

/* Only malloc takes a small block from the thread's cache, and only calloc need not clear fresh pages. */
static struct datatype_allocation *allocate_zeroed(size_t bytes)
{
    enum { SMALL_BYTES = 1000 };
    if (bytes > SMALL_BYTES)
        return calloc(1, sizeof(struct datatype_allocation) + bytes);
    struct datatype_allocation *allocation = malloc(sizeof *allocation + bytes);
    if (allocation)
        memset(allocation->content, 0, bytes);
    return allocation;
}

void *builder_allocate(struct builder *builder, size_t head, size_t count, size_t size)
{
    if (builder->error)
        return NULL;
    size_t bytes = 0;
    struct datatype_allocation *allocation = NULL;
    if (!__builtin_mul_overflow(count, size, &bytes) && bytes < PTRDIFF_MAX / 2)
        allocation = allocate_zeroed(head + bytes);
    if (!allocation) {
        builder->error = error_detail(MPI_ERR_NO_MEM, "there is no memory for a datatype of %zu parts: %s",
                                      count, limit_explain(ENOMEM, LIMIT_MEMORY, bytes).text);
        return NULL;
    }
    allocation->next = builder->datatype->allocations;
    builder->datatype->allocations = allocation;
    return allocation->content;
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
    if (__builtin_add_overflow(left, right, &sum))
        return overflow(builder, left, '+', right);
    return sum;
}

MPI_Count builder_multiply(struct builder *builder, MPI_Count left, MPI_Count right)
{
    MPI_Count product = 0;
    if (__builtin_mul_overflow(left, right, &product))
        return overflow(builder, left, '*', right);
    return product;
}

MPI_Count builder_subtract(struct builder *builder, MPI_Count left, MPI_Count right)
{
    MPI_Count difference = 0;
    if (__builtin_sub_overflow(left, right, &difference))
        return overflow(builder, left, '-', right);
    return difference;
}
