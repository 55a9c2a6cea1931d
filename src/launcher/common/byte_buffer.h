/* A queue of bytes that grows as needed. It starts zeroed, and owns its memory until
 * it is cleared. One thread uses each. */
#pragma once

#include <stddef.h>

struct byte_buffer {
    char *data; /* the first byte not yet consumed */
    size_t length;
    char *memory;
    size_t capacity;
};

/* Returns room for `count` more bytes. Add to `length` what was put there. */
char *byte_buffer_reserve(struct byte_buffer *bytes, size_t count);
void byte_buffer_append(struct byte_buffer *bytes, const void *data, size_t count);
void byte_buffer_consume(struct byte_buffer *bytes, size_t count);
void byte_buffer_clear(struct byte_buffer *bytes);
