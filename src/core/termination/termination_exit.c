#include "core/termination/termination_exit.h"

#include "base/cleanup_journal.h"
#include "core/pmi/pmi.h"
#include "core/termination/role.h"
#include "core/termination/termination_handler.h"

#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

void termination_explain(const char *format, ...)
{
    char text[1200];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (role_is_enabled())
        pmi_explain(text);
    else
        pmi_print(text);
}

_Noreturn void termination_exit_now(int status)
{
    termination_flush_output();
    if (role_is_enabled())
        journal_leave();
    _exit(status);
}
