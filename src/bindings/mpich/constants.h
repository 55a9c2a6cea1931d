/* Converts the named constants that are plain integers between MPICH's ABI and the native one, which is the
 * standard ABI. The sets are generated from constants.ini. Any thread may call. */
#pragma once

#include "base/compiler.h"
#include "generated/mpich/values.h"

#include <limits.h>
#include <mpi.h>
#include <stdint.h>

/* What a variable holds until the native function sets it. No such function returns it. */
enum { NOT_SET = INT_MIN };

struct constant_set {
    size_t count;
    const struct constant_pair {
        int mpich, native;
    } * pairs;
};

#define DECLARE_SET(name) extern const struct constant_set name##_constants;
EACH_CONSTANT_SET(DECLARE_SET)

/* Each undoes the other, for every integer. A value that has no name in one ABI gets one that has none in the
 * other, so it is still refused; mostly that is the value itself. */
int constant_for_native(const struct constant_set *set, int value);
int constant_for_mpich(const struct constant_set *set, int value);
/* The address of MPICH's form of a named value, which lasts for ever. NULL if the value has no name. */
const int *constant_address_for_mpich(const struct constant_set *set, int value);

/* For sets whose constants are bits. */
int bits_for_native(const struct constant_set *set, int bits);
int bits_for_mpich(const struct constant_set *set, int bits);

/* The rest are the sets that need more than the above, or that every message uses. */

static inline int rank_for_native(int rank)
{
    return likely(rank >= 0) ? rank : constant_for_native(&rank_constants, rank);
}

static inline int rank_for_mpich(int rank)
{
    return likely(rank >= 0) ? rank : constant_for_mpich(&rank_constants, rank);
}

static inline int tag_for_native(int tag)
{
    return likely(tag >= 0) ? tag : constant_for_native(&tag_constants, tag);
}

static inline int tag_for_mpich(int tag)
{
    return likely(tag >= 0) ? tag : constant_for_mpich(&tag_constants, tag);
}

/* Classes and codes that the user adds lie above MPI_ERR_LASTCODE, which is much larger in MPICH's ABI. */
enum { MPICH_ADDED_ERROR_BIT = MPICH_ERR_LASTCODE + 1 };
int error_for_native(int code);
COLD int error_for_mpich(int code);

static inline int result_for_mpich(int code)
{
    return likely(code == MPI_SUCCESS) ? code : error_for_mpich(code);
}

/* It also takes Fortran's predefined keys, each of which is C's plus one. */
int keyval_for_native(int key);
int darg_for_native(int argument);
int darg_for_mpich(int argument);

static inline MPI_Offset view_offset_for_native(MPI_Offset offset)
{
    if (offset == MPICH_DISPLACEMENT_CURRENT)
        return MPI_DISPLACEMENT_CURRENT;
    return offset == MPI_DISPLACEMENT_CURRENT ? MPICH_DISPLACEMENT_CURRENT : offset;
}

static inline void *buffer_for_native(const void *buffer)
{
    if (likely((uintptr_t)buffer < (uintptr_t)MPICH_BUFFER_AUTOMATIC))
        return (void *)buffer;
    return (intptr_t)buffer == MPICH_IN_PLACE ? MPI_IN_PLACE : MPI_BUFFER_AUTOMATIC;
}
