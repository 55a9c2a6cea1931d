/* A list of strings, such as arguments or an environment. It starts zeroed, and owns its memory until it is
 * cleared. One thread uses each. */
#pragma once

#include <stddef.h>

struct string_list {
    char **items; /* ends with NULL, unless there are none */
    size_t count;
};

void string_list_add(struct string_list *strings, const char *text);
/* For a list of NAME=VALUE: replaces the entry with that name, or adds one. */
void string_list_assign(struct string_list *strings, const char *assignment);
void string_list_clear(struct string_list *strings);
