/* What every constructor uses: a builder, which holds the new datatype, its memory and the first error. That
 * error sticks and makes later steps do nothing, so a constructor checks only its last step,
 * typemap_finish_datatype. Call with the global lock held. */
#pragma once

#include "core/datatype/datatype.h"

struct builder {
    struct datatype *datatype;
    int error;
};

/* A block of memory that a datatype owns. */
struct datatype_allocation {
    struct datatype_allocation *next;
    MPI_Count content[];
};

struct builder builder_start(void);
/* `head` + `count` * `size` bytes of zeroed memory that lasts as long as the datatype; NULL after an error.
 */
void *builder_allocate(struct builder *builder, size_t head, size_t count, size_t size);
/* Gives the new datatype the basic type and the signature of `model`, which its data repeat. */
void builder_inherit_types(struct builder *builder, const struct datatype *model);

/* Arithmetic for which overflow is an error. */
MPI_Count builder_add(struct builder *builder, MPI_Count left, MPI_Count right);
MPI_Count builder_subtract(struct builder *builder, MPI_Count left, MPI_Count right);
MPI_Count builder_multiply(struct builder *builder, MPI_Count left, MPI_Count right);
