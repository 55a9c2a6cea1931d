#include "bindings/mpich/fortran_abi.h"

#include "bindings/mpich/export.h"
#include "bindings/mpich/handles.h"
#include "bindings/mpich/results.h"
#include "bindings/mpich/statuses.h"

/* The variables whose addresses stand for C's special pointers. A program that defines or copies one replaces
 * ours, so each is reached through its exported name. */
#pragma GCC visibility push(default)

/* The common blocks of mpif.h and the mpi module. */
_Alignas(64) struct {
    int bottom, in_place;
    struct mpich_status status_ignore;
} mpipriv1_;
_Alignas(64) struct {
    struct mpich_status statuses_ignore;
    int errcodes_ignore;
} mpipriv2_;
_Alignas(64) struct {
    char argvs_null, argv_null;
} mpiprivc_;
_Alignas(64) int mpifcmb5_; /* MPI_UNWEIGHTED */
_Alignas(64) int mpifcmb9_; /* MPI_WEIGHTS_EMPTY */
_Alignas(64) int mpifcmba_; /* MPI_BUFFER_AUTOMATIC */

/* The variables of mpi_f08. */
#define F08_VARIABLE(name) f08_##name __asm__("__mpi_f08_link_constants_MOD_mpi_" #name)
int MPIR_F08_MPI_BOTTOM, MPIR_F08_MPI_IN_PLACE;
struct mpich_status MPIR_F08_MPI_STATUS_IGNORE_OBJ, MPIR_F08_MPI_STATUSES_IGNORE_OBJ;
int F08_VARIABLE(buffer_automatic), F08_VARIABLE(unweighted), F08_VARIABLE(weights_empty),
    F08_VARIABLE(errcodes_ignore);
char F08_VARIABLE(argv_null), F08_VARIABLE(argvs_null);

#pragma GCC visibility pop

static void *const status_ignore = &mpipriv1_.status_ignore;
static void *const statuses_ignore = &mpipriv2_.statuses_ignore;
static void *const f08_status_ignore = &MPIR_F08_MPI_STATUS_IGNORE_OBJ;
static void *const f08_statuses_ignore = &MPIR_F08_MPI_STATUSES_IGNORE_OBJ;
EXPORT_AS(status_ignore, MPI_F_STATUS_IGNORE);
EXPORT_AS(statuses_ignore, MPI_F_STATUSES_IGNORE);
EXPORT_AS(f08_status_ignore, MPI_F08_STATUS_IGNORE);
EXPORT_AS(f08_statuses_ignore, MPI_F08_STATUSES_IGNORE);

int abi_callback_handle(const void *native_handle)
{
    return handle_for_mpich(native_handle);
}

int abi_callback_result(int code)
{
    return error_for_native(code);
}

void *abi_buffer(void *buffer)
{
    if (buffer == &mpipriv1_.bottom || buffer == &MPIR_F08_MPI_BOTTOM)
        return MPI_BOTTOM;
    if (buffer == &mpipriv1_.in_place || buffer == &MPIR_F08_MPI_IN_PLACE)
        return (void *)MPICH_IN_PLACE;
    return buffer == &mpifcmba_ || buffer == &f08_buffer_automatic ? (void *)MPICH_BUFFER_AUTOMATIC : buffer;
}

void *abi_status(void *status)
{
    bool is_ignored = status == status_ignore || status == statuses_ignore || status == f08_status_ignore ||
                      status == f08_statuses_ignore;
    return is_ignored ? (void *)MPICH_STATUS_IGNORE : status;
}

int *abi_integers(int *integers)
{
    if (integers == &mpifcmb5_ || integers == &f08_unweighted)
        return MPI_UNWEIGHTED;
    if (integers == &mpifcmb9_ || integers == &f08_weights_empty)
        return MPI_WEIGHTS_EMPTY;
    return integers == &mpipriv2_.errcodes_ignore || integers == &f08_errcodes_ignore ? MPI_ERRCODES_IGNORE
                                                                                      : integers;
}

bool abi_is_argv_null(const char *texts)
{
    return texts == &mpiprivc_.argv_null || texts == &f08_argv_null;
}

bool abi_is_argvs_null(const char *texts)
{
    return texts == &mpiprivc_.argvs_null || texts == &f08_argvs_null;
}

void abi_adapt_keyval(enum object_kind kind, int key, const struct keyval_invoker *invoker)
{
    MPIX_Private_adapt_keyval(kind, key, invoker);
}

void abi_reform_attribute(enum object_kind kind, int handle, int key, struct attribute_value value)
{
    MPIX_Private_reform_attribute(kind, handle_for_native(handle), key, value);
}

intptr_t abi_read_attribute(enum object_kind kind, int handle, int key)
{
    int native_key = keyval_for_native(key);
    MPI_Aint value = MPIX_Private_read_attribute(kind, handle_for_native(handle), native_key);
    const int number = (int)value;
    const int *converted = &number;
    results_convert_attribute(native_key, &converted);
    return converted == &number ? value : *converted;
}
