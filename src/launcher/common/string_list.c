#include "launcher/common/string_list.h"

#include "base/memory.h"
#include "launcher/common/byte_buffer.h"
#include "launcher/common/text.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

void string_list_add(struct string_list *strings, const char *text)
{
    strings->items = memory_resize(strings->items, strings->count + 2, sizeof *strings->items);
    strings->items[strings->count++] = memory_copy_string(text);
    strings->items[strings->count] = NULL;
}

void string_list_assign(struct string_list *strings, const char *assignment)
{
    size_t length = strcspn(assignment, "=") + 1;
    for (size_t i = 0; i < strings->count; i++) {
        if (strncmp(strings->items[i], assignment, length) == 0) {
            free(strings->items[i]);
            strings->items[i] = memory_copy_string(assignment);
            return;
        }
    }
    string_list_add(strings, assignment);
}

void string_list_assign_format(struct string_list *strings, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *assignment = text_format_list(format, arguments);
    va_end(arguments);
    string_list_assign(strings, assignment);
    free(assignment);
}

/* The count if there is no such entry. */
static size_t index_of(const struct string_list *strings, const char *name)
{
    size_t length = strlen(name), i = 0;
    while (i < strings->count &&
           (strncmp(strings->items[i], name, length) != 0 || strings->items[i][length] != '='))
        i++;
    return i;
}

const char *string_list_value(const struct string_list *strings, const char *name)
{
    size_t i = index_of(strings, name);
    return i < strings->count ? strings->items[i] + strlen(name) + 1 : NULL;
}

void string_list_unset(struct string_list *strings, const char *name)
{
    size_t i = index_of(strings, name);
    if (i == strings->count)
        return;
    free(strings->items[i]);
    memmove(strings->items + i, strings->items + i + 1, (strings->count-- - i) * sizeof *strings->items);
}

char *string_list_join(const struct string_list *strings, const char *separator)
{
    struct byte_buffer text = {0};
    for (size_t i = 0; i < strings->count; i++) {
        byte_buffer_append(&text, separator, i ? strlen(separator) : 0);
        byte_buffer_append(&text, strings->items[i], strlen(strings->items[i]));
    }
    byte_buffer_append(&text, "", 1);
    return text.memory;
}

void string_list_clear(struct string_list *strings)
{
    for (size_t i = 0; i < strings->count; i++)
        free(strings->items[i]);
    free(strings->items);
    *strings = (struct string_list){0};
}
