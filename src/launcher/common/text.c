#include "launcher/common/text.h"

#include "base/memory.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

char *text_format_list(const char *format, va_list arguments)
{
    va_list copy;
    va_copy(copy, arguments);
    size_t size = (size_t)vsnprintf(NULL, 0, format, copy) + 1;
    va_end(copy);
    char *text = memory_allocate(size);
    vsnprintf(text, size, format, arguments);
    return text;
}

char *text_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = text_format_list(format, arguments);
    va_end(arguments);
    return text;
}

bool text_to_count(const char *text, unsigned limit, unsigned *count)
{
    char *end = NULL;
    long long number = strtoll(text, &end, 10);
    if (end == text || end[strspn(end, " \t\r\n")] || number < 1 || number > limit)
        return false;
    *count = (unsigned)number;
    return true;
}

const char *text_after(const char *text, const char *prefix)
{
    size_t length = strlen(prefix);
    return strncmp(text, prefix, length) == 0 ? text + length : NULL;
}

void text_make_printable(char *text)
{
    for (; *text; text++)
        if (iscntrl((unsigned char)*text))
            *text = '?';
}

void text_replace_no_break_spaces(char *text)
{
    const char *const no_break_space = "\xc2\xa0";
    while ((text = strstr(text, no_break_space)))
        memset(text, ' ', strlen(no_break_space));
}
