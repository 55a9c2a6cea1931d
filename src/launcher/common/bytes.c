#include "launcher/common/bytes.h"

#include "base/memory.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

char *bytes_reserve(struct bytes *bytes, size_t count)
{
    size_t consumed = bytes->memory ? (size_t)(bytes->data - bytes->memory) : 0;
    if (bytes->memory && consumed + bytes->length + count <= bytes->capacity)
        return bytes->data + bytes->length;
    if (consumed)
        memmove(bytes->memory, bytes->data, bytes->length);
    /* Half stays free, so that moving costs a constant for each byte. */
    if (2 * bytes->length + count >= bytes->capacity) {
        bytes->capacity = 2 * bytes->length + count + 1;
        bytes->memory = memory_resize(bytes->memory, bytes->capacity, 1);
    }
    bytes->data = bytes->memory;
    return bytes->data + bytes->length;
}

void bytes_append(struct bytes *bytes, const void *data, size_t count)
{
    if (count == 0)
        return;
    memcpy(bytes_reserve(bytes, count), data, count);
    bytes->length += count;
}

void bytes_consume(struct bytes *bytes, size_t count)
{
    bytes->length -= count;
    bytes->data = bytes->length ? bytes->data + count : bytes->memory;
}

void bytes_clear(struct bytes *bytes)
{
    free(bytes->memory);
    *bytes = (struct bytes){0};
}

void strings_add(struct strings *strings, const char *text)
{
    strings->items = memory_resize(strings->items, strings->count + 2, sizeof *strings->items);
    strings->items[strings->count++] = memory_copy_string(text);
    strings->items[strings->count] = NULL;
}

void strings_assign(struct strings *strings, const char *assignment)
{
    size_t length = strcspn(assignment, "=") + 1;
    for (size_t i = 0; i < strings->count; i++) {
        if (strncmp(strings->items[i], assignment, length) == 0) {
            free(strings->items[i]);
            strings->items[i] = memory_copy_string(assignment);
            return;
        }
    }
    strings_add(strings, assignment);
}

void strings_clear(struct strings *strings)
{
    for (size_t i = 0; i < strings->count; i++)
        free(strings->items[i]);
    free(strings->items);
    *strings = (struct strings){0};
}

char *text_format(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);
    char *text = memory_allocate(size);
    va_start(arguments, format);
    vsnprintf(text, size, format, arguments);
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
