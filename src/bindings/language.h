/* The functions that concern the language binding itself and no object of the library. */
#pragma once

#include "core/info/info.h"

int abi_get_info(struct info **info);
int abi_get_fortran_info(struct info **info);
int abi_get_fortran_booleans(int size, void *true_value, void *false_value, int *is_set);
int abi_refuse_change(void);

static inline int abi_get_version(int *major, int *minor)
{
    *major = MPI_ABI_VERSION;
    *minor = MPI_ABI_SUBVERSION;
    return MPI_SUCCESS;
}

static inline int address_get(const void *location, MPI_Aint *address)
{
    *address = (MPI_Aint)location;
    return MPI_SUCCESS;
}

/* Addresses wrap around, which signed integers may not. */
static inline MPI_Aint address_add(MPI_Aint base, MPI_Aint displacement)
{
    return (MPI_Aint)((uintptr_t)base + (uintptr_t)displacement);
}

static inline MPI_Aint address_subtract(MPI_Aint address, MPI_Aint other)
{
    return (MPI_Aint)((uintptr_t)address - (uintptr_t)other);
}

/* The standard gives the level a meaning only in a profiling library that replaces MPI_Pcontrol. */
static inline int profiling_control(int level)
{
    (void)level;
    return MPI_SUCCESS;
}
