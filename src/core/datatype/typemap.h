/* Composes type maps: repeats, shifts, resizes and concatenates them. They are plain values. After an error,
 * which sticks to the builder, every result is empty. Call with the global lock held. */
#pragma once

#include "core/datatype/constructor_common.h"
#include "core/runtime/count_array.h"

/* A type map without its types. All zeros is the empty one. */
struct typemap {
    struct dataloop dataloop;
    MPI_Count size;
    MPI_Count true_lower, true_upper; /* if it has a size */
    MPI_Count padded_upper;           /* true_upper, or more if a part ends in padding for alignment */
    MPI_Count lower, upper;           /* each if it is marked */
    uint8_t marked;                   /* enum marked_bounds */
    int alignment;
};

/* Type maps that follow each other in the packed form. Starts as all zeros. */
struct typemap_list {
    struct typemap total;
    struct dataloop *parts;
    size_t count, capacity;
};

struct typemap typemap_of(const struct datatype *datatype);
struct typemap typemap_of_run(MPI_Count size);
struct typemap typemap_repeat(struct builder *builder, struct typemap typemap, MPI_Count count,
                              MPI_Count stride);
struct typemap typemap_shift(struct builder *builder, struct typemap typemap, MPI_Count displacement);
struct typemap typemap_resize(struct builder *builder, struct typemap typemap, MPI_Count lower_bound,
                              MPI_Count extent);
void typemap_list_append(struct builder *builder, struct typemap_list *list, struct typemap typemap);
/* Frees the list. */
struct typemap typemap_list_finish(struct builder *builder, struct typemap_list *list);

/* Blocks of one datatype, as the indexed constructors give them. */
struct indexed_blocks {
    MPI_Count count;
    struct counts lengths; /* in elements; without values, each has `common_length` */
    MPI_Count common_length;
    struct counts displacements;
    MPI_Count unit; /* of the displacements, in bytes */
};

static inline MPI_Count indexed_blocks_length(const struct indexed_blocks *blocks, MPI_Count index)
{
    return blocks->lengths.values ? counts_at(blocks->lengths, index) : blocks->common_length;
}

/* The same as a list of those blocks, and several times quicker. False if that list has to be made after all:
 * for a datatype that is not a plain run, for no data, or to explain an overflow. */
bool typemap_of_runs(struct builder *builder, const struct datatype *datatype,
                     const struct indexed_blocks *blocks, struct typemap *result);

/* Gives the builder's datatype this type map and hands it out with one reference, or frees it and returns the
 * error. */
int typemap_finish_datatype(struct builder *builder, struct typemap typemap, struct datatype **datatype);
