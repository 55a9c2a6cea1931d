#include "base/fatal.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void (*fatal_report_hook)(const char *text);

/* Without dprintf, which allocates a buffer. */
static void report_on_standard_error(const char *text)
{
    char line[700];
    snprintf(line, sizeof line, "exeunt: process %d %s\n", (int)getpid(), text);
    UNUSED ssize_t written = write(STDERR_FILENO, line, strlen(line));
}

void fatal_exit(const char *format, ...)
{
    char text[600];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (fatal_report_hook)
        fatal_report_hook(text);
    else
        report_on_standard_error(text);
    _exit(EXIT_FAILURE);
}
