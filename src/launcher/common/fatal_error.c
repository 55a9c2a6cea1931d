#include "launcher/common/fatal_error.h"

#include "base/resource_limit.h"
#include "launcher/common/text.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static void print_line(const char *format, va_list arguments)
{
    char line[MAX_PRINTED_LINE_BYTES];
    vsnprintf(line, sizeof line, format, arguments);
    text_make_printable(line);
    fprintf(stderr, "mpiexec: %s\n", line);
}

void startup_print(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_line(format, arguments);
    va_end(arguments);
}

void startup_error(int status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_line(format, arguments);
    va_end(arguments);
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
