#include "bindings/entry_point.h"

#include "core/error/errhandler.h"
#include "core/inject/place_trace.h"

int entry_raise(enum call call, struct object *target, int code)
{
    place_trace_add(PLACE_ERROR, "", 0);
    global_lock_acquire_from_any_thread(call_name(call));
    struct object *named = error_object_take();
    code = errhandler_raise(named ? named : target, call_name(call), code);
    global_lock_release();
    return code;
}

int entry_missing(void)
{
    return error_detail(MPI_ERR_UNSUPPORTED_OPERATION, "this function is not implemented");
}
