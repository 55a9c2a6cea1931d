/* A memmove for payloads that may be long.
 *
 * The C library and the kernel make long copies with a string instruction. AMD's Zen 3 runs that eleven times
 * slower if the destination lies 1 to 31 bytes further into its page than the source does. That is the usual
 * case between shared memory, which is aligned, and a large block of malloc, which begins 16 bytes into a
 * page. Any thread may call these. */
#pragma once

#include "base/compiler.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum { LONG_COPY_PAGE_BYTES = 4096, LONG_COPY_SLOW_DISTANCES = 31 };

static inline bool long_copy_has_slow_distance(uintptr_t to, uintptr_t from)
{
    return (to - from - 1) % LONG_COPY_PAGE_BYTES < LONG_COPY_SLOW_DISTANCES;
}

/* Whether the string instruction is slow for these addresses, on this processor. */
bool long_copy_string_is_slow(uintptr_t to, uintptr_t from);

/* For long_copy: cuts the copy into pieces that are too short for the string instruction, if that is slow. */
void long_copy_in_pieces(void *to, const void *from, size_t length);

static inline void long_copy(void *to, const void *from, size_t length)
{
    if (unlikely(long_copy_has_slow_distance((uintptr_t)to, (uintptr_t)from)))
        long_copy_in_pieces(to, from, length);
    else
        memmove(to, from, length);
}
