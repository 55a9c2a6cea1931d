#include "bindings/fortran/callbacks.h"

#include "base/memory.h"

#include <stdlib.h>

/* Fortran passes everything by reference, so the number of arguments is all that tells the types apart. */
#define CALL2(procedure, ...) ((void (*)(void *, void *))(procedure))(__VA_ARGS__)
#define CALL3(procedure, ...) ((void (*)(void *, void *, void *))(procedure))(__VA_ARGS__)
#define CALL4(procedure, ...) ((void (*)(void *, void *, void *, void *))(procedure))(__VA_ARGS__)
#define CALL5(procedure, ...) ((void (*)(void *, void *, void *, void *, void *))(procedure))(__VA_ARGS__)
#define CALL7(procedure, ...) \
    ((void (*)(void *, void *, void *, void *, void *, void *, void *))(procedure))(__VA_ARGS__)

static struct attribute_value in_form(enum attribute_form form, MPI_Aint number)
{
    if (form == ATTRIBUTE_INTEGER)
        return (struct attribute_value){.form = form, .integer = (int)number};
    return (struct attribute_value){.form = form, .address = number};
}

static struct attribute_value converted(enum attribute_form form, const struct attribute_value *value)
{
    return in_form(form, value->form == ATTRIBUTE_INTEGER ? value->integer : value->address);
}

static int copy_attribute(enum attribute_form form, const struct keyval_callbacks *callbacks, void *handle,
                          int key, const struct attribute_value *value, struct attribute_value *copy,
                          int *keep)
{
    struct attribute_value given = converted(form, value);
    struct attribute_value state = in_form(form, (MPI_Aint)callbacks->extra_state);
    int object = abi_callback_handle(handle);
    int code = MPI_SUCCESS;
    *copy = in_form(form, 0);
    CALL7(callbacks->copy, &object, &key, &state.address, &given.address, &copy->address, keep, &code);
    return abi_callback_result(code);
}

static int erase_attribute(enum attribute_form form, const struct keyval_callbacks *callbacks, void *handle,
                           int key, const struct attribute_value *value)
{
    struct attribute_value given = converted(form, value);
    struct attribute_value state = in_form(form, (MPI_Aint)callbacks->extra_state);
    int object = abi_callback_handle(handle);
    int code = MPI_SUCCESS;
    CALL5(callbacks->erase, &object, &key, &given.address, &state.address, &code);
    return abi_callback_result(code);
}

static int copy_address(const struct keyval_callbacks *callbacks, void *handle, int key,
                        struct attribute_value *value, struct attribute_value *copy, int *keep)
{
    return copy_attribute(ATTRIBUTE_ADDRESS, callbacks, handle, key, value, copy, keep);
}

static int copy_integer(const struct keyval_callbacks *callbacks, void *handle, int key,
                        struct attribute_value *value, struct attribute_value *copy, int *keep)
{
    return copy_attribute(ATTRIBUTE_INTEGER, callbacks, handle, key, value, copy, keep);
}

static int erase_address(const struct keyval_callbacks *callbacks, void *handle, int key,
                         struct attribute_value *value)
{
    return erase_attribute(ATTRIBUTE_ADDRESS, callbacks, handle, key, value);
}

static int erase_integer(const struct keyval_callbacks *callbacks, void *handle, int key,
                         struct attribute_value *value)
{
    return erase_attribute(ATTRIBUTE_INTEGER, callbacks, handle, key, value);
}

const struct keyval_invoker callback_keyval_address = {.copy = copy_address, .erase = erase_address};
const struct keyval_invoker callback_keyval_integer = {.copy = copy_integer, .erase = erase_integer};

struct fortran_grequest {
    fortran_procedure *query, *release, *cancel;
    MPI_Aint state;
    MPI_Aint *variable; /* the program's own, of which `state` is a copy */
};

/* The variable may have been a temporary, so it is touched only for a callback that assigns to its state. */
static void store_changed_state(const struct fortran_grequest *request, MPI_Aint before)
{
    if (request->state != before)
        *request->variable = request->state;
}

static int query_request(void *state, MPI_Status *status)
{
    struct fortran_grequest *request = state;
    int code = MPI_SUCCESS;
    MPI_Aint before = request->state;
    CALL3(request->query, &request->state, status, &code);
    store_changed_state(request, before);
    return code;
}

static int release_request(void *state)
{
    struct fortran_grequest *request = state;
    int code = MPI_SUCCESS;
    MPI_Aint before = request->state;
    CALL2(request->release, &request->state, &code);
    store_changed_state(request, before);
    free(request);
    return code;
}

static int cancel_request(void *state, int is_complete)
{
    struct fortran_grequest *request = state;
    int code = MPI_SUCCESS;
    MPI_Aint before = request->state;
    CALL3(request->cancel, &request->state, &is_complete, &code);
    store_changed_state(request, before);
    return code;
}

int callback_grequest_start(fortran_procedure *query, fortran_procedure *release, fortran_procedure *cancel,
                            MPI_Aint *state, MPI_Request *request)
{
    struct fortran_grequest *copy = memory_allocate(sizeof *copy);
    *copy = (struct fortran_grequest){
        .query = query, .release = release, .cancel = cancel, .state = *state, .variable = state};
    int code = PMPI_Grequest_start(query_request, release_request, cancel_request, copy, request);
    if (code)
        free(copy);
    return code;
}

struct fortran_datarep {
    fortran_procedure *read, *write, *extent;
    MPI_Aint state;
    bool is_large;
};

static int convert(struct fortran_datarep *datarep, fortran_procedure *procedure, void *memory,
                   MPI_Datatype datatype, MPI_Count count, void *file, MPI_Offset position)
{
    int code = MPI_SUCCESS;
    int type = handle_for_fortran(datatype);
    int small = (int)count;
    CALL7(procedure, memory, &type, datarep->is_large ? (void *)&count : &small, file, &position,
          &datarep->state, &code);
    return code;
}

static int convert_read(void *memory, MPI_Datatype datatype, MPI_Count count, void *file, MPI_Offset position,
                        void *state)
{
    return convert(state, ((struct fortran_datarep *)state)->read, memory, datatype, count, file, position);
}

static int convert_write(void *memory, MPI_Datatype datatype, MPI_Count count, void *file,
                         MPI_Offset position, void *state)
{
    return convert(state, ((struct fortran_datarep *)state)->write, memory, datatype, count, file, position);
}

static int find_extent(MPI_Datatype datatype, MPI_Aint *extent, void *state)
{
    struct fortran_datarep *datarep = state;
    int code = MPI_SUCCESS;
    CALL4(datarep->extent, &(int){handle_for_fortran(datatype)}, extent, &datarep->state, &code);
    return code;
}

/* Only its address matters. */
EXPORTED void mpi_conversion_fn_null_(void)
{
}
ALIAS(mpi_conversion_fn_null_c_, mpi_conversion_fn_null_);
F08_ALIAS(mpi_f08_callbacks, mpi_conversion_fn_null, mpi_conversion_fn_null_);
F08_ALIAS(mpi_f08_callbacks, mpi_conversion_fn_null_c, mpi_conversion_fn_null_);

static int register_datarep(const char *name, struct fortran_datarep given)
{
    struct fortran_datarep *copy = memory_copy(&given, sizeof given);
    int code = PMPI_Register_datarep_c(name, given.read == mpi_conversion_fn_null_ ? NULL : convert_read,
                                       given.write == mpi_conversion_fn_null_ ? NULL : convert_write,
                                       find_extent, copy);
    if (code)
        free(copy);
    return code;
}

int callback_register_datarep(const char *name, fortran_procedure *read, fortran_procedure *write,
                              fortran_procedure *extent, MPI_Aint state)
{
    return register_datarep(
        name, (struct fortran_datarep){
                  .read = read, .write = write, .extent = extent, .state = state, .is_large = false});
}

int callback_register_datarep_c(const char *name, fortran_procedure *read, fortran_procedure *write,
                                fortran_procedure *extent, MPI_Aint state)
{
    return register_datarep(
        name, (struct fortran_datarep){
                  .read = read, .write = write, .extent = extent, .state = state, .is_large = true});
}

struct fortran_termination_handler {
    fortran_procedure *handler;
    MPI_Aint state;
};

static void on_termination(int cause, int origin, int status, void *state)
{
    struct fortran_termination_handler *termination = state;
    CALL4(termination->handler, &cause, &origin, &status, &termination->state);
}

/* The record of a handler that is replaced is not freed, since that handler may be running. */
int callback_termination_set_handler(fortran_procedure *handler, MPI_Aint state)
{
    struct fortran_termination_handler *termination = memory_allocate(sizeof *termination);
    *termination = (struct fortran_termination_handler){.handler = handler, .state = state};
    return PMPIX_Termination_set_handler(on_termination, termination);
}
