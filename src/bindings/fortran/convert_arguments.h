/* Converts arguments between GNU Fortran and C, for the generated entry points. Memory that a conversion
 * needs belongs to the call's scratch. Any thread may call. */
#pragma once

#include "bindings/fortran_support.h"

#include <mpix_quit.h>

#define EXPORTED __attribute__((visibility("default")))
/* Weak, so that a profiling library can replace it. */
#define ALIAS(name, original) \
    extern __typeof__(original) name EXPORTED __attribute__((weak, alias(#original)))

/* The common blocks whose addresses stand for C's special pointers. */
extern EXPORTED struct special_addresses {
    int bottom, in_place, buffer_automatic, unweighted, weights_empty, errcodes_ignore;
    MPI_Status status_ignore, statuses_ignore;
} exeunt_addresses_;
extern EXPORTED struct special_arguments {
    char argv_null, argvs_null;
} exeunt_arguments_;

/* The temporary memory of one call. */
struct call_scratch {
    struct scratch_block *blocks;
    struct staged_argument *staged; /* see staging.h */
};

/* Zeroed. A negative count is taken as 0, and left for the C function to refuse. */
void *scratch_allocate(struct call_scratch *scratch, MPI_Count count, size_t size);
void scratch_release(struct call_scratch *scratch);

static inline void *handle_for_c(int integer)
{
    return (unsigned)integer < OBJECT_PREDEFINED_LIMIT ? (void *)(uintptr_t)integer
                                                       : MPIX_Private_from_integer(integer);
}

static inline int handle_for_fortran(const void *handle)
{
    return (uintptr_t)handle < OBJECT_PREDEFINED_LIMIT ? (int)(uintptr_t)handle
                                                       : MPIX_Private_to_integer(handle);
}

void *handles_for_c(struct call_scratch *scratch, const int *integers, MPI_Count count);
/* Passes over those that C has left NULL. */
void handles_for_fortran(int *integers, const void *handles, MPI_Count count);

static inline void *buffer_for_c(void *buffer)
{
    if (buffer == &exeunt_addresses_.bottom)
        return MPI_BOTTOM;
    if (buffer == &exeunt_addresses_.in_place)
        return MPI_IN_PLACE;
    return buffer == &exeunt_addresses_.buffer_automatic ? MPI_BUFFER_AUTOMATIC : buffer;
}

static inline MPI_Status *status_for_c(MPI_Status *status)
{
    if (status == &exeunt_addresses_.status_ignore || status == &exeunt_addresses_.statuses_ignore)
        return MPI_STATUS_IGNORE;
    return status;
}

/* Widens the default integers that stand for addresses in the functions that MPI 3.0 removed. */
MPI_Aint *addresses_for_c(struct call_scratch *scratch, const int *integers, int count);
/* Weights and error codes. */
int *integers_for_c(int *integers);
/* Fortran counts from 1. */
void indices_for_fortran(int *indices, int count);

/* Trailing blanks are dropped, and with `trims_front` leading ones too. */
char *string_for_c(struct call_scratch *scratch, const char *text, size_t length, bool trims_front);
void string_for_fortran(char *text, size_t length, const char *string);
/* `count` strings, or with a negative count those before the first blank one; `step` elements apart. */
char **strings_for_c(struct call_scratch *scratch, const char *texts, size_t length, int count, int step);
char ***argvs_for_c(struct call_scratch *scratch, const char *texts, size_t length, int count);
