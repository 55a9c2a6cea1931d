/* Converts handles between MPICH's ABI, in which they are integers, and the native one. The handle of an
 * object that a user made is made of the object's integer form, so the translation keeps no record of
 * objects. An integer that names no object becomes NULL, which the native function refuses. Any thread may
 * call. */
#pragma once

#include "bindings/fortran_support.h"
#include "generated/mpich/values.h"

/* MPI_File is a pointer, unlike the others. Ours holds the same integer as Fortran's handle. */
typedef intptr_t mpich_file;

/* Every predefined handle is below this, and differs from the rest in its top 6 and its low 7 bits. */
#define MPICH_FIRST_CREATED 0xc0000000U
enum { HANDLE_ROW_SHIFT = 26, HANDLE_COLUMNS = 128 };

/* Both are generated. */
extern const uint16_t native_handles[MPICH_FIRST_CREATED >> HANDLE_ROW_SHIFT][HANDLE_COLUMNS];
extern const int mpich_handles[OBJECT_PREDEFINED_SLOTS];

/* For a handle that MPICH predefines and the standard does not. */
COLD void *handle_find_substitute(int handle);

static inline void *handle_for_native(int handle)
{
    unsigned bits = (unsigned)handle;
    if (bits >= MPICH_FIRST_CREATED)
        return MPIX_Private_from_integer((int)(bits - MPICH_FIRST_CREATED) + OBJECT_PREDEFINED_LIMIT);
    uintptr_t native = native_handles[bits >> HANDLE_ROW_SHIFT][bits % HANDLE_COLUMNS];
    return likely(mpich_handles[native] == handle) ? (void *)native : handle_find_substitute(handle);
}

int handle_for_mpich(const void *handle);

/* MPI_MESSAGE_NULL has the value of MPI_REQUEST_NULL. */
static inline MPI_Message message_for_native(int message)
{
    return message == MPICH_MESSAGE_NULL ? MPI_MESSAGE_NULL : handle_for_native(message);
}

static inline MPI_File file_for_native(mpich_file file)
{
    return file == MPICH_FILE_NULL ? MPI_FILE_NULL : handle_for_native((int)file);
}

/* Room for a communicator that is set only when a request completes, as by MPIX_Comm_ishrink. It is passed on
 * to `target` by the first call of handles_deliver_late after that. NULL if the target is. */
MPI_Comm *handle_reserve_late(int *target);
/* For a call that has failed, and so will never set it. */
void handle_cancel_late(MPI_Comm *reserved);
extern _Atomic bool handles_are_late;
void handles_deliver_late(void);
