/* What the Fortran bindings need to know of the ABI that they serve, here the standard one. They are compiled
 * a second time with mpich/fortran_abi.h in place of this file. Any thread may call. */
#pragma once

#include "bindings/fortran_support.h"

/* The common blocks whose addresses stand for C's special pointers. */
#pragma GCC visibility push(default)
extern struct special_addresses {
    int bottom, in_place, buffer_automatic, unweighted, weights_empty, errcodes_ignore;
    MPI_Status status_ignore, statuses_ignore;
} exeunt_addresses_;
extern struct special_arguments {
    char argv_null, argvs_null;
} exeunt_arguments_;
#pragma GCC visibility pop

/* Names a procedure that another ABI keeps in a module of mpi_f08. Ours hold only interfaces. */
#define F08_ALIAS(module, name, original) extern __typeof__(original) original

/* An element of an array of C's handles. No valid one is 0. */
typedef void *any_handle;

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

/* The library calls an attribute's callbacks itself, so their handles and results are always native. */
static inline int abi_callback_handle(const void *native_handle)
{
    return handle_for_fortran(native_handle);
}

static inline int abi_callback_result(int code)
{
    return code;
}

/* These replace Fortran's special arguments by C's. */
static inline void *abi_buffer(void *buffer)
{
    if (buffer == &exeunt_addresses_.bottom)
        return MPI_BOTTOM;
    if (buffer == &exeunt_addresses_.in_place)
        return MPI_IN_PLACE;
    return buffer == &exeunt_addresses_.buffer_automatic ? MPI_BUFFER_AUTOMATIC : buffer;
}

static inline MPI_Status *abi_status(MPI_Status *status)
{
    if (status == &exeunt_addresses_.status_ignore || status == &exeunt_addresses_.statuses_ignore)
        return MPI_STATUS_IGNORE;
    return status;
}

/* Weights and error codes. */
static inline int *abi_integers(int *integers)
{
    if (integers == &exeunt_addresses_.unweighted)
        return MPI_UNWEIGHTED;
    if (integers == &exeunt_addresses_.weights_empty)
        return MPI_WEIGHTS_EMPTY;
    return integers == &exeunt_addresses_.errcodes_ignore ? MPI_ERRCODES_IGNORE : integers;
}

static inline bool abi_is_argv_null(const char *texts)
{
    return texts == &exeunt_arguments_.argv_null;
}

static inline bool abi_is_argvs_null(const char *texts)
{
    return texts == &exeunt_arguments_.argvs_null;
}

/* As the functions of fortran_support.h. */
void abi_adapt_op(MPI_Op op, bool is_large);
void abi_adapt_errhandler(MPI_Errhandler errhandler);
#define abi_adapt_keyval MPIX_Private_adapt_keyval
#define abi_reform_attribute MPIX_Private_reform_attribute
#define abi_read_attribute MPIX_Private_read_attribute
