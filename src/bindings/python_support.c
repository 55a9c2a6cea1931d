#include "bindings/python_support.h"

#include "core/runtime/global_lock.h"
#include "core/termination/termination.h"

void MPIX_Private_set_park_hook(void (*hook)(void))
{
    global_lock_park_hook = hook;
}

int MPIX_Private_is_being_terminated(void)
{
    return !termination_has_not_begun() && !termination_is_quitting();
}
