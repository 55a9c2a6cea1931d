#include "bindings/mpich/user_functions.h"

#include "base/memory.h"
#include "bindings/mpich/handles.h"
#include "bindings/mpich/statuses.h"
#include "generated/mpich/native_functions.h"

#include <stdlib.h>

typedef void any_function(void);

/* The callbacks as MPICH's ABI has them. */
typedef void mpich_reduce(void *in, void *inout, void *count, int *datatype);
typedef void mpich_handle_error(void *handle, int *code, ...);
typedef int mpich_copy_attribute(int handle, int key, void *state, void *value, void *copy, int *keep);
typedef int mpich_delete_attribute(int handle, int key, void *value, void *state);
typedef int mpich_query_request(void *state, struct mpich_status *status);
typedef int mpich_convert(void *memory, int datatype, int count, void *file, MPI_Offset position,
                          void *state);
typedef int mpich_convert_large(void *memory, int datatype, MPI_Count count, void *file, MPI_Offset position,
                                void *state);
typedef int mpich_find_extent(int datatype, MPI_Aint *extent, void *state);

void user_reduce(op_function *function, void *in, void *inout, MPI_Count count, MPI_Datatype datatype)
{
    ((mpich_reduce *)function)(in, inout, &(int){(int)count}, &(int){handle_for_mpich(datatype)});
}

void user_reduce_large(op_function *function, void *in, void *inout, MPI_Count count, MPI_Datatype datatype)
{
    ((mpich_reduce *)function)(in, inout, &count, &(int){handle_for_mpich(datatype)});
}

static void call_error_handler(errhandler_function *function, void *handle_variable, int *code)
{
    int converted = error_for_mpich(*code);
    ((mpich_handle_error *)function)(handle_variable, &converted);
    *code = error_for_native(converted);
}

void user_handle_error(errhandler_function *function, void *handle, int *code)
{
    call_error_handler(function, &(int){handle_for_mpich(handle)}, code);
}

/* Fortran's handlers come here too. They read the variable's low half, which comes first. */
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "Fortran reads an MPI_File as an integer");

void user_handle_file_error(errhandler_function *function, void *handle, int *code)
{
    call_error_handler(function, &(mpich_file){handle_for_mpich(handle)}, code);
}

static int copy_attribute(const struct keyval_callbacks *callbacks, void *handle, int key,
                          struct attribute_value *value, struct attribute_value *copy, int *keep)
{
    *copy = (struct attribute_value){.form = ATTRIBUTE_POINTER};
    mpich_copy_attribute *function = (mpich_copy_attribute *)callbacks->copy;
    return error_for_native(function(handle_for_mpich(handle), key, callbacks->extra_state,
                                     attribute_value_for_c(value), &copy->pointer, keep));
}

static int delete_attribute(const struct keyval_callbacks *callbacks, void *handle, int key,
                            struct attribute_value *value)
{
    mpich_delete_attribute *function = (mpich_delete_attribute *)callbacks->erase;
    return error_for_native(
        function(handle_for_mpich(handle), key, attribute_value_for_c(value), callbacks->extra_state));
}

const struct keyval_invoker user_keyval_invoker = {.copy = copy_attribute, .erase = delete_attribute};

struct user_request {
    mpich_query_request *query;
    MPI_Grequest_free_function *release;
    MPI_Grequest_cancel_function *cancel;
    void *state;
};

static int query_request(void *state, MPI_Status *native)
{
    const struct user_request *request = state;
    struct mpich_status status = {0};
    status_for_mpich(&status, native);
    int code = request->query(request->state, &status);
    status_for_native(native, &status);
    return error_for_native(code);
}

static int release_request(void *state)
{
    struct user_request *request = state;
    int code = request->release(request->state);
    free(request);
    return error_for_native(code);
}

static int cancel_request(void *state, int is_complete)
{
    const struct user_request *request = state;
    return error_for_native(request->cancel(request->state, is_complete));
}

int user_grequest_start(MPI_Grequest_query_function *query, MPI_Grequest_free_function *release,
                        MPI_Grequest_cancel_function *cancel, void *state, MPI_Request *request)
{
    struct user_request *copy = memory_allocate(sizeof *copy);
    *copy = (struct user_request){.query = (mpich_query_request *)(any_function *)query,
                                  .release = release,
                                  .cancel = cancel,
                                  .state = state};
    int code = MPIX_Private_MPI_Grequest_start(query ? query_request : NULL, release ? release_request : NULL,
                                               cancel ? cancel_request : NULL, copy, request);
    if (code)
        free(copy);
    return code;
}

struct user_datarep {
    any_function *read, *write, *extent;
    void *state;
    bool is_large;
};

static int convert(const struct user_datarep *datarep, any_function *function, void *memory,
                   MPI_Datatype datatype, MPI_Count count, void *file, MPI_Offset position)
{
    int handle = handle_for_mpich(datatype);
    if (datarep->is_large)
        return ((mpich_convert_large *)function)(memory, handle, count, file, position, datarep->state);
    return ((mpich_convert *)function)(memory, handle, (int)count, file, position, datarep->state);
}

static int convert_read(void *memory, MPI_Datatype datatype, MPI_Count count, void *file, MPI_Offset position,
                        void *state)
{
    return convert(state, ((struct user_datarep *)state)->read, memory, datatype, count, file, position);
}

static int convert_write(void *memory, MPI_Datatype datatype, MPI_Count count, void *file,
                         MPI_Offset position, void *state)
{
    return convert(state, ((struct user_datarep *)state)->write, memory, datatype, count, file, position);
}

static int find_extent(MPI_Datatype datatype, MPI_Aint *extent, void *state)
{
    const struct user_datarep *datarep = state;
    return ((mpich_find_extent *)datarep->extent)(handle_for_mpich(datatype), extent, datarep->state);
}

static int register_datarep(const char *name, any_function *read, any_function *write, any_function *extent,
                            void *state, bool is_large)
{
    struct user_datarep *datarep = memory_allocate(sizeof *datarep);
    *datarep = (struct user_datarep){
        .read = read, .write = write, .extent = extent, .state = state, .is_large = is_large};
    int code = MPIX_Private_MPI_Register_datarep_c(
        name, read ? convert_read : NULL, write ? convert_write : NULL, extent ? find_extent : NULL, datarep);
    if (code)
        free(datarep);
    return code;
}

int user_register_datarep(const char *name, MPI_Datarep_conversion_function *read,
                          MPI_Datarep_conversion_function *write, MPI_Datarep_extent_function *extent,
                          void *state)
{
    return register_datarep(name, (any_function *)read, (any_function *)write, (any_function *)extent, state,
                            false);
}

int user_register_datarep_c(const char *name, MPI_Datarep_conversion_function_c *read,
                            MPI_Datarep_conversion_function_c *write, MPI_Datarep_extent_function *extent,
                            void *state)
{
    return register_datarep(name, (any_function *)read, (any_function *)write, (any_function *)extent, state,
                            true);
}
