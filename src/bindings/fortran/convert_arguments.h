/* Converts arguments between GNU Fortran and C, for the generated entry points. Memory that a conversion
 * needs belongs to the call's scratch. Any thread may call. */
#pragma once

#include FORTRAN_ABI /* standard_abi.h, or its like for another ABI */

#include "base/scratch_blocks.h"

#include <mpix_checkpoint.h>
#include <mpix_fault.h>
#include <mpix_quit.h>

#define EXPORTED __attribute__((visibility("default")))
/* Weak, so that a profiling library can replace it. */
#define ALIAS(name, original) \
    extern __typeof__(original) name EXPORTED __attribute__((weak, alias(#original)))

/* The temporary memory of one call. */
struct call_scratch {
    struct scratch_block *blocks;
    struct staged_argument *staged; /* see staging.h */
};

/* Zeroed. A negative count is taken as 0, and left for the C function to refuse. */
void *scratch_allocate(struct call_scratch *scratch, MPI_Count count, size_t size);

void *handles_for_c(struct call_scratch *scratch, const int *integers, MPI_Count count);
/* Passes over those that C has left 0. */
void handles_for_fortran(int *integers, const void *handles, MPI_Count count);

/* Widens the default integers that stand for addresses in the functions that MPI 3.0 removed. */
MPI_Aint *addresses_for_c(struct call_scratch *scratch, const int *integers, int count);
/* Fortran counts from 1. */
void indices_for_fortran(int *indices, int count);

/* Trailing blanks are dropped, and with `trims_front` leading ones too. */
char *string_for_c(struct call_scratch *scratch, const char *text, size_t length, bool trims_front);
void string_for_fortran(char *text, size_t length, const char *string);
/* `count` strings, or with a negative count those before the first blank one; `step` elements apart. */
char **strings_for_c(struct call_scratch *scratch, const char *texts, size_t length, int count, int step);
char ***argvs_for_c(struct call_scratch *scratch, const char *texts, size_t length, int count);
