/* Builds one datatype. A constructor composes shapes, which are plain values, and finishes with the one that
 * it wants. The first error sticks to the builder and makes all later shapes empty, so that only
 * builder_finish need be checked. Call with the global lock held. */
#pragma once

#include "core/datatype/datatype.h"

struct builder {
    struct datatype *datatype;
    int error;
};

/* A type map without its types. All zeros is the empty one. */
struct shape {
    struct loop layout;
    MPI_Count size;
    MPI_Count true_lower, true_upper; /* if it has a size */
    MPI_Count lower, upper;           /* if it is marked */
    bool marked;
    int alignment;
};

/* Shapes that follow each other in the packed form. Starts as all zeros. */
struct shape_list {
    struct shape total;
    struct loop *parts;
    size_t count, capacity;
};

/* A block of memory that a datatype owns. */
struct piece {
    struct piece *next;
    MPI_Count content[];
};

struct builder builder_start(void);
/* Zeroed memory that lasts as long as the datatype; NULL after an error. */
void *builder_allocate(struct builder *builder, size_t head, size_t count, size_t size);
/* Makes the data repeat those of `model`. */
void builder_inherit_types(struct builder *builder, const struct datatype *model);
/* Hands the datatype out with one reference, or frees it and returns the error. */
int builder_finish(struct builder *builder, struct shape shape, struct datatype **datatype);

/* Arithmetic for which overflow is an error. */
MPI_Count builder_add(struct builder *builder, MPI_Count left, MPI_Count right);
MPI_Count builder_subtract(struct builder *builder, MPI_Count left, MPI_Count right);
MPI_Count builder_multiply(struct builder *builder, MPI_Count left, MPI_Count right);

struct shape shape_of(const struct datatype *datatype);
struct shape shape_of_run(MPI_Count size);
struct shape shape_repeat(struct builder *builder, struct shape shape, MPI_Count count, MPI_Count stride);
struct shape shape_shift(struct builder *builder, struct shape shape, MPI_Count displacement);
struct shape shape_resize(struct builder *builder, struct shape shape, MPI_Count lower_bound,
                          MPI_Count extent);
void shape_list_append(struct builder *builder, struct shape_list *list, struct shape shape);
/* Frees the list. */
struct shape shape_list_finish(struct builder *builder, struct shape_list *list);
