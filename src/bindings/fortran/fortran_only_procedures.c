/* The procedures that exist only in Fortran. */
#include "base/compiler.h"
#include "bindings/fortran/array_descriptor.h"
#include "bindings/fortran/convert_arguments.h"

static void succeed(int *ierror)
{
    if (ierror)
        *ierror = MPI_SUCCESS;
}

EXPORTED void mpi_null_copy_fn_(UNUSED int *object, UNUSED int *key, UNUSED void *state, UNUSED void *value,
                                UNUSED void *copy, int *keep, int *ierror)
{
    *keep = false;
    succeed(ierror);
}
ALIAS(mpi_comm_null_copy_fn_, mpi_null_copy_fn_);
ALIAS(mpi_type_null_copy_fn_, mpi_null_copy_fn_);
ALIAS(mpi_win_null_copy_fn_, mpi_null_copy_fn_);
F08_ALIAS(mpi_f08_callbacks, mpi_comm_null_copy_fn, mpi_null_copy_fn_);
F08_ALIAS(mpi_f08_callbacks, mpi_type_null_copy_fn, mpi_null_copy_fn_);
F08_ALIAS(mpi_f08_callbacks, mpi_win_null_copy_fn, mpi_null_copy_fn_);

EXPORTED void mpi_null_delete_fn_(UNUSED int *object, UNUSED int *key, UNUSED void *value, UNUSED void *state,
                                  int *ierror)
{
    succeed(ierror);
}
ALIAS(mpi_comm_null_delete_fn_, mpi_null_delete_fn_);
ALIAS(mpi_type_null_delete_fn_, mpi_null_delete_fn_);
ALIAS(mpi_win_null_delete_fn_, mpi_null_delete_fn_);
F08_ALIAS(mpi_f08_callbacks, mpi_comm_null_delete_fn, mpi_null_delete_fn_);
F08_ALIAS(mpi_f08_callbacks, mpi_type_null_delete_fn, mpi_null_delete_fn_);
F08_ALIAS(mpi_f08_callbacks, mpi_win_null_delete_fn, mpi_null_delete_fn_);

EXPORTED void mpi_dup_fn_(UNUSED int *comm, UNUSED int *key, UNUSED int *state, const int *value, int *copy,
                          int *keep, int *ierror)
{
    *copy = *value;
    *keep = true;
    succeed(ierror);
}

EXPORTED void mpi_comm_dup_fn_(UNUSED int *object, UNUSED int *key, UNUSED MPI_Aint *state,
                               const MPI_Aint *value, MPI_Aint *copy, int *keep, int *ierror)
{
    *copy = *value;
    *keep = true;
    succeed(ierror);
}
ALIAS(mpi_type_dup_fn_, mpi_comm_dup_fn_);
ALIAS(mpi_win_dup_fn_, mpi_comm_dup_fn_);
F08_ALIAS(mpi_f08_callbacks, mpi_comm_dup_fn, mpi_comm_dup_fn_);
F08_ALIAS(mpi_f08_callbacks, mpi_type_dup_fn, mpi_comm_dup_fn_);
F08_ALIAS(mpi_f08_callbacks, mpi_win_dup_fn, mpi_comm_dup_fn_);

/* The compiler must assume that the buffer has changed, which is all that is wanted. */
EXPORTED void mpi_f_sync_reg_(UNUSED void *buffer)
{
}
ALIAS(mpi_f_sync_reg_f08ts_, mpi_f_sync_reg_);

EXPORTED void exeunt_sizeof_(const struct array_descriptor *variable, int *size, int *ierror)
{
    *size = (int)variable->element_bytes;
    succeed(ierror);
}

EXPORTED void mpi_status_f2f08_(const MPI_Status *from, MPI_Status *to, int *ierror)
{
    *to = *from;
    succeed(ierror);
}
ALIAS(mpi_status_f082f_, mpi_status_f2f08_);
F08_ALIAS(mpi_f08_types, mpi_status_f2f08, mpi_status_f2f08_);
F08_ALIAS(mpi_f08_types, mpi_status_f082f, mpi_status_f2f08_);
