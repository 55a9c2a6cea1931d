/* MPI_Type_get_envelope and MPI_Type_get_contents: they give back the arguments that made a datatype. Call
 * with the global lock held. */
#pragma once

#include "core/datatype/datatype.h"

/* `large_counts` is NULL in the form that has none. */
int datatype_get_envelope(const struct datatype *datatype, MPI_Count *integers, MPI_Count *addresses,
                          MPI_Count *large_counts, MPI_Count *datatypes, int *combiner);
int datatype_get_contents(const struct datatype *datatype, MPI_Count max_integers, MPI_Count max_addresses,
                          MPI_Count max_datatypes, int integers[], MPI_Aint addresses[],
                          MPI_Datatype datatypes[]);
int datatype_get_large_contents(const struct datatype *datatype, MPI_Count max_integers,
                                MPI_Count max_addresses, MPI_Count max_large_counts, MPI_Count max_datatypes,
                                int integers[], MPI_Aint addresses[], MPI_Count large_counts[],
                                MPI_Datatype datatypes[]);
