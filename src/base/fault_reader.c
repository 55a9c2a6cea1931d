#include "base/fault_reader.h"

#include "base/name_suggestion.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

bool fault_reader_refuse(const struct fault_reader *reader, const char *format, ...)
{
    int used = snprintf(reader->problem, FAULT_PROBLEM_BYTES, "bad fault '%.80s': ", reader->fault->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reader->problem + used, FAULT_PROBLEM_BYTES - (size_t)used, format, arguments);
    va_end(arguments);
    return false;
}

int fault_reader_look_up(const struct fault_reader *reader, const char *what, const char *typed,
                         const char *(*name_at)(int), int count)
{
    for (int i = 0; i < count; i++)
        if (strcasecmp(typed, name_at(i)) == 0)
            return i;
    struct suggestion suggestion = {.typed = typed};
    for (int i = 0; i < count; i++)
        suggestion_consider(&suggestion, name_at(i));
    if (suggestion.nearest)
        fault_reader_refuse(reader, "unknown %s '%.40s'; did you mean %s?", what, typed, suggestion.nearest);
    else
        fault_reader_refuse(reader, "unknown %s '%.40s'; see mpiexec(1)", what, typed);
    return -1;
}
