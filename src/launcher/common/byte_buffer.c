#include "launcher/common/byte_buffer.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

char *byte_buffer_reserve(struct byte_buffer *bytes, size_t count)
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

void byte_buffer_append(struct byte_buffer *bytes, const void *data, size_t count)
{
    if (count == 0)
        return;
    memcpy(byte_buffer_reserve(bytes, count), data, count);
    bytes->length += count;
}

void byte_buffer_consume(struct byte_buffer *bytes, size_t count)
{
    bytes->length -= count;
    bytes->data = bytes->length ? bytes->data + count : bytes->memory;
}

void byte_buffer_clear(struct byte_buffer *bytes)
{
    free(bytes->memory);
    *bytes = (struct byte_buffer){0};
}
