#include "bindings/entry.h"

#include "core/error/errhandler.h"

int entry_raise(enum call call, struct object *target, int code)
{
    gate_enter_concurrently(call_name(call));
    struct object *blamed = problem_take_blame();
    code = errhandler_raise(blamed ? blamed : target, call_name(call), code);
    gate_leave();
    return code;
}

int entry_missing(void)
{
    return problem(MPI_ERR_UNSUPPORTED_OPERATION, "this function is not implemented");
}
