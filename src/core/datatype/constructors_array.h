/* MPI_Type_create_subarray and MPI_Type_create_darray. Each hands out a new, uncommitted datatype with one
 * reference. `large` says that the large-count form was called. Call with the global lock held. */
#pragma once

#include "core/datatype/datatype.h"
#include "core/runtime/count_array.h"

#include <limits.h>

int datatype_subarray(bool large, int dimensions, struct counts sizes, struct counts subsizes,
                      struct counts starts, int order, struct datatype *oldtype, struct datatype **newtype);

/* In the standard ABI MPI_DISTRIBUTE_DFLT_DARG is 19, so blocks of 19 elements cannot be asked for. In other
 * ABIs they can, and their translation passes this. */
enum { DARG_LITERAL_DEFAULT = INT_MIN + MPI_DISTRIBUTE_DFLT_DARG };

int datatype_darray(bool large, MPI_Count size, int rank, int dimensions, struct counts sizes,
                    const int distributions[], const int arguments[], const int processes[], int order,
                    struct datatype *oldtype, struct datatype **newtype);
