/* The symbols of MPICH's C library that have no row in the API table, or a row that does not fit. */
#include "bindings/mpich/export.h"
#include "bindings/mpich/handles.h"
#include "bindings/mpich/statuses.h"
#include "bindings/translation_support.h"

/* MPICH's header declares these as variables, so they can have the native values. */
static int *const unweighted = MPI_UNWEIGHTED;
static int *const weights_empty = MPI_WEIGHTS_EMPTY;
static struct MPI_ABI_T_pvar_handle *const all_handles = MPI_T_PVAR_ALL_HANDLES;
EXPORT_AS(unweighted, MPI_UNWEIGHTED);
EXPORT_AS(weights_empty, MPI_WEIGHTS_EMPTY);
EXPORT_AS(all_handles, MPI_T_PVAR_ALL_HANDLES);

/* What MPI_COMM_DUP_FN and its kin stand for. */
static int duplicate_attribute(UNUSED int handle, UNUSED int key, UNUSED void *state, void *value, void *copy,
                               int *keep)
{
    *(void **)copy = value;
    *keep = true;
    return MPI_SUCCESS;
}
EXPORT_AS(duplicate_attribute, MPIR_Dup_fn);

/* mpi4py picks its ABI by this. */
static int get_abi_version(int *major, int *minor)
{
    if (!major || !minor)
        return error_for_mpich(MPIX_Private_raise("MPI_Abi_get_version", MPI_ERR_ARG, "an argument is NULL"));
    *major = MPICH_ABI_VERSION;
    *minor = MPICH_ABI_SUBVERSION;
    return MPI_SUCCESS;
}
EXPORT_PROFILED(get_abi_version, MPI_Abi_get_version);

/* A status is the same in every language. */
static int copy_status(const struct mpich_status *from, struct mpich_status *to)
{
    if (status_is_ignored(from) || status_is_ignored(to))
        return error_for_mpich(MPIX_Private_raise("MPI_Status_c2f or its like", MPI_ERR_ARG,
                                                  "a status is NULL or MPI_STATUS_IGNORE"));
    *to = *from;
    return MPI_SUCCESS;
}
EXPORT_PROFILED(copy_status, MPI_Status_c2f);
EXPORT_PROFILED(copy_status, MPI_Status_f2c);
EXPORT_PROFILED(copy_status, MPI_Status_c2f08);
EXPORT_PROFILED(copy_status, MPI_Status_f082c);
EXPORT_PROFILED(copy_status, MPI_Status_f2f08);
EXPORT_PROFILED(copy_status, MPI_Status_f082f);

/* For the Python module, which calls the native library. */
static void *native_handle(int handle)
{
    return handle_for_native(handle);
}
EXPORT_AS(native_handle, MPIX_Private_handle_from_mpich);

static int mpich_handle(const void *handle)
{
    return handle_for_mpich(handle);
}
EXPORT_AS(mpich_handle, MPIX_Private_handle_to_mpich);

/* Programs size their buffers by the MPI_BSEND_OVERHEAD that they were compiled with. The libraries of this
 * ABI differ a little in it, so a message is charged less than in any of them. */
__attribute__((constructor)) static void lower_bsend_overhead(void)
{
    MPIX_Private_set_bsend_overhead(MPICH_BSEND_OVERHEAD / 2);
}
