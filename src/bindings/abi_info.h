/* MPI_Abi_get_info and its like: the version of the ABI, and the sizes of C's and Fortran's types. */
#pragma once

#include "core/info/info.h"

int abi_get_info(struct info **info);
int abi_get_fortran_info(struct info **info);
int abi_get_fortran_booleans(int size, void *true_value, void *false_value, int *is_set);
/* Each succeeds once, for the bindings of another Fortran compiler, unless Exeunt's own are loaded. */
int abi_set_fortran_info(struct info *info);
int abi_set_fortran_booleans(int size, const void *true_value, const void *false_value);

static inline int abi_get_version(int *major, int *minor)
{
    *major = MPI_ABI_VERSION;
    *minor = MPI_ABI_SUBVERSION;
    return MPI_SUCCESS;
}
