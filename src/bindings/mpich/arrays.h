/* Converts array arguments between MPICH's ABI and the native one. The native arrays belong to the call's
 * temporaries. An array that is NULL stays so, and a negative count is taken as 0: the native function
 * refuses both. Any thread may call. */
#pragma once

#include "base/scratch_blocks.h"
#include "bindings/mpich/statuses.h"

/* The temporary memory of one call. Short arrays lie in `room`, so that MPI_Waitall needs no malloc. */
struct temporaries {
    size_t used;
    struct scratch_block *blocks;
    void *room[256];
};

static inline void temporaries_begin(struct temporaries *temporaries)
{
    temporaries->used = 0;
    temporaries->blocks = NULL;
}

/* Of each three, the first is for an input, and the other two come before and after the call for an output.
 * Only the elements that the native function has set are passed on. */
void *handles_for_native(struct temporaries *temporaries, const int *handles, MPI_Count count);
void *handles_prepare(struct temporaries *temporaries, const int *handles, MPI_Count count);
void handles_for_mpich(int *handles, const void *native, MPI_Count count);

typedef int number_converter(int value);
int *numbers_for_native(struct temporaries *temporaries, const int *numbers, MPI_Count count,
                        number_converter *convert);
int *numbers_prepare(struct temporaries *temporaries, const int *numbers, MPI_Count count);
void numbers_for_mpich(int *numbers, const int *native, MPI_Count count, number_converter *convert);

MPI_Status *statuses_prepare(struct temporaries *temporaries, const struct mpich_status *statuses, int count);
void statuses_for_mpich(struct mpich_status *statuses, const MPI_Status *native, int count);

/* Nulls those that the native function has nulled. */
void requests_update(int *requests, const MPI_Request *native, int count);

/* The length of an array that has as many elements as another counts. */
MPI_Count numbers_sum(const int *numbers, int count);
