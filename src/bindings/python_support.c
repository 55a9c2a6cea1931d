#include "bindings/python_support.h"

#include "core/runtime/global_lock.h"
#include "core/termination/role.h"

void MPIX_Private_set_park_hook(void (*hook)(void))
{
    global_lock_park_hook = hook;
}

int MPIX_Private_is_being_terminated(void)
{
    return !role_is_not_terminating() && !role_is_quitter();
}
