/* memcpy for payloads, which are often so small that the call would cost more than the copy. */
#pragma once

#include <stdint.h>
#include <string.h>

static inline void bytes_copy(void *to, const void *from, size_t length)
{
    if (length >= 8 && length <= 16) {
        memcpy(to, from, 8);
        memcpy((char *)to + length - 8, (const char *)from + length - 8, 8);
    } else if (length == 4) {
        memcpy(to, from, 4);
    } else if (length) {
        memcpy(to, from, length);
    }
}
