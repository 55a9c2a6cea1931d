#include "bindings/fortran_support.h"

#include "core/attribute/keyval.h"
#include "core/runtime/global_lock.h"

static const char caller[] = "a Fortran call";

int MPIX_Private_to_integer(const void *handle)
{
    /* Any thread may use infos and error handlers at any time. */
    if (object_from_handle(handle, OBJECT_INFO) || object_from_handle(handle, OBJECT_ERRHANDLER))
        global_lock_acquire_from_any_thread(caller);
    else
        global_lock_acquire(caller);
    int integer = object_to_integer(handle);
    global_lock_release();
    return integer;
}

void *MPIX_Private_from_integer(int integer)
{
    return object_from_integer(integer);
}

void MPIX_Private_adapt_op(MPI_Op op, op_invoker *invoker)
{
    ((struct op *)op)->invoker = invoker;
}

void MPIX_Private_adapt_errhandler(MPI_Errhandler errhandler, errhandler_invoker *invoker)
{
    ((struct errhandler *)errhandler)->invoke = invoker;
}

void MPIX_Private_adapt_keyval(enum object_kind kind, int key, const struct keyval_invoker *invoker)
{
    struct keyval *keyval = NULL;
    global_lock_acquire(caller);
    if (keyval_find(kind, key, &keyval) == MPI_SUCCESS)
        keyval->callbacks.invoker = invoker;
    global_lock_release();
}

static struct attribute_value *find_attribute(enum object_kind kind, void *handle, int key)
{
    struct attribute_value *value = NULL;
    attribute_find(object_from_handle(handle, kind), key, &value);
    return value;
}

void MPIX_Private_reform_attribute(enum object_kind kind, void *handle, int key, struct attribute_value value)
{
    global_lock_acquire(caller);
    struct attribute_value *stored = find_attribute(kind, handle, key);
    if (stored)
        *stored = value;
    global_lock_release();
}

MPI_Aint MPIX_Private_read_attribute(enum object_kind kind, void *handle, int key)
{
    global_lock_acquire(caller);
    const struct attribute_value *stored = find_attribute(kind, handle, key);
    MPI_Aint value = stored ? attribute_value_for_fortran(stored) : 0;
    global_lock_release();
    return value;
}
