/* Gets and sets what a user may know of a datatype: its size, extents and name, and the number of its basic
 * elements in a status. Call with the global lock held. */
#pragma once

#include "core/datatype/datatype.h"

int datatype_get_size(const struct datatype *datatype, MPI_Count *size);
int datatype_get_extent(const struct datatype *datatype, MPI_Count *lower_bound, MPI_Count *extent);
int datatype_get_upper_bound(const struct datatype *datatype, MPI_Count *upper_bound);
int datatype_get_true_extent(const struct datatype *datatype, MPI_Count *lower_bound, MPI_Count *extent);
int datatype_set_name(struct datatype *datatype, const char *name);
/* The handle may be MPI_DATATYPE_NULL. */
int datatype_get_name(MPI_Datatype handle, char *name, int *length);

int datatype_get_elements(const MPI_Status *status, const struct datatype *datatype, MPI_Count *count);
int datatype_set_elements(MPI_Status *status, const struct datatype *datatype, MPI_Count count);
