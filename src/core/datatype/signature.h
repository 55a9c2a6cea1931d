/* The sequence of types in a packed form, without displacements. A packed form repeats its signature any
 * number of times, so only a struct of mixed types needs one of its own; every other datatype shares that of
 * its old type. A signature belongs to the datatype that built it. Call with the global lock held. */
#pragma once

#include "core/datatype/constructor_common.h"

/* The ways to measure a stretch of values. */
enum signature_unit { UNIT_BYTES, UNIT_VALUES, UNIT_EXTERNAL_BYTES, UNITS };

struct signature_part {
    const struct signature *signature; /* repeated up to the next part */
    MPI_Count start[UNITS];
};

struct signature {
    MPI_Count length[UNITS];
    const struct datatype *leaf; /* the type of its only value; NULL if it has parts */
    size_t count;
    struct signature_part *parts; /* and a last one that marks the end */
};

/* Collects the members of a struct, at most as many as signature_start was told, and gives the builder's
 * datatype its signature and basic type. */
struct signature *signature_start(struct builder *builder, MPI_Count members);
void signature_append(struct builder *builder, struct signature *signature, const struct datatype *member,
                      MPI_Count count);

struct signature_position {
    MPI_Count before[UNITS]; /* the whole values before it; INT64_MAX on overflow */
    const struct datatype *leaf;
    MPI_Count bytes_left; /* at least so many are of that type, from the start of the value */
};

/* Finds the value that holds a position. */
struct signature_position signature_seek(const struct signature *signature, enum signature_unit unit,
                                         MPI_Count position);
