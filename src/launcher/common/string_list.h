/* A list of strings, such as arguments or an environment. It starts zeroed, and owns its memory until it is
 * cleared. One thread uses each. */
#pragma once

#include "base/compiler.h"

#include <stddef.h>

struct string_list {
    char **items; /* ends with NULL, unless there are none */
    size_t count;
};

void string_list_add(struct string_list *strings, const char *text);
/* For a list of NAME=VALUE: replaces the entry with that name, or adds one. */
void string_list_assign(struct string_list *strings, const char *assignment);
/* The same with a text to format. */
PRINTF_LIKE(2) void string_list_assign_format(struct string_list *strings, const char *format, ...);
/* For a list of NAME=VALUE: the value, which is valid until the entry changes, or NULL. */
const char *string_list_value(const struct string_list *strings, const char *name);
void string_list_unset(struct string_list *strings, const char *name);
/* The caller frees the result. */
char *string_list_join(const struct string_list *strings, const char *separator);
void string_list_clear(struct string_list *strings);
