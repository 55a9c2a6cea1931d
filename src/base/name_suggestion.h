/* Finding the name that a user meant to type. Any thread may call this. */
#pragma once

#include <stddef.h>

/* Start from {.typed = ...} and offer each valid name. */
struct suggestion {
    const char *typed;
    const char *nearest; /* borrowed; NULL until a name is close enough to be a typing mistake */
    size_t distance;
};

void suggestion_consider(struct suggestion *suggestion, const char *name);
