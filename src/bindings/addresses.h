/* MPI_Get_address, and arithmetic on addresses. Any thread may call. */
#pragma once

#include <mpi.h>
#include <stdint.h>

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
