/* A queue of bytes that grows as needed, and a list of strings. Each starts zeroed, and owns its memory until
 * it is cleared. One thread uses each. */
#pragma once

#include "base/compiler.h"

#include <stdbool.h>
#include <stddef.h>

struct bytes {
    char *data; /* the first byte not yet consumed */
    size_t length;
    char *memory;
    size_t capacity;
};

/* Returns room for `count` more bytes. Add to `length` what was put there. */
char *bytes_reserve(struct bytes *bytes, size_t count);
void bytes_append(struct bytes *bytes, const void *data, size_t count);
void bytes_consume(struct bytes *bytes, size_t count);
void bytes_clear(struct bytes *bytes);

struct strings {
    char **items; /* ends with NULL, unless there are none */
    size_t count;
};

void strings_add(struct strings *strings, const char *text);
/* For a list of NAME=VALUE: replaces the entry with that name, or adds one. */
void strings_assign(struct strings *strings, const char *assignment);
void strings_clear(struct strings *strings);

/* Like sprintf, into memory that the caller frees. */
PRINTF_LIKE(1) __attribute__((returns_nonnull)) char *text_format(const char *format, ...);
/* Reads a whole decimal number from 1 to `limit`. */
bool text_to_count(const char *text, unsigned limit, unsigned *count);
/* What follows the prefix, or NULL if the text does not start with it. */
const char *text_after(const char *text, const char *prefix);
/* Replaces control characters, so that a user's text cannot add lines to a message or drive a terminal. */
void text_make_printable(char *text);
