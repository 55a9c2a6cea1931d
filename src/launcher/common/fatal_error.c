#include "launcher/common/fatal_error.h"

#include "base/resource_limit.h"
#include "launcher/common/text.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void startup_error(int status, const char *format, ...)
{
    char line[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    text_make_printable(line);
    fprintf(stderr, "mpiexec: %s\n", line);
    exit(status);
}

void startup_error_errno(enum limit_request request, const char *format, ...)
{
    struct limit_text cause = limit_explain(errno, request, 0);
    char what[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(what, sizeof what, format, arguments);
    va_end(arguments);
    startup_error(EXIT_FAILURE, "%s: %s", what, cause.text);
}
