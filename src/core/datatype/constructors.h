/* The constructors of derived datatypes. Each hands out a new, uncommitted datatype with one reference.
 * `large` says that the large-count form was called, which only MPI_Type_get_contents can tell. Counts that
 * are not in an array have been checked. Call with the global lock held. */
#pragma once

#include "core/datatype/datatype.h"
#include "core/runtime/count_array.h"

/* The unit of a stride or a displacement. */
enum spacing { IN_ELEMENTS, IN_BYTES };

int datatype_contiguous(bool large, MPI_Count count, struct datatype *oldtype, struct datatype **newtype);
int datatype_vector(bool large, enum spacing spacing, MPI_Count count, MPI_Count blocklength,
                    MPI_Count stride, struct datatype *oldtype, struct datatype **newtype);
int datatype_indexed(bool large, enum spacing spacing, MPI_Count count, struct counts blocklengths,
                     struct counts displacements, struct datatype *oldtype, struct datatype **newtype);
int datatype_indexed_block(bool large, enum spacing spacing, MPI_Count count, MPI_Count blocklength,
                           struct counts displacements, struct datatype *oldtype, struct datatype **newtype);
int datatype_struct(bool large, MPI_Count count, struct counts blocklengths, struct counts displacements,
                    const MPI_Datatype types[], struct datatype **newtype);

int datatype_resized(bool large, struct datatype *oldtype, MPI_Count lower_bound, MPI_Count extent,
                     struct datatype **newtype);
/* Committed if the original is. Runs the copy callbacks of its attributes. */
int datatype_dup(struct datatype *oldtype, struct datatype **newtype);
