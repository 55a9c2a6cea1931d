#include "launcher/common/string_list.h"

#include "base/memory.h"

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

void string_list_clear(struct string_list *strings)
{
    for (size_t i = 0; i < strings->count; i++)
        free(strings->items[i]);
    free(strings->items);
    *strings = (struct string_list){0};
}
