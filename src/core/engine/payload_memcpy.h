/* Two kinds of memcpy for payloads. */
#pragma once

#include "base/long_copy.h"

#include <stdint.h>
#include <string.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

/* Many are so small that the call would cost more than the copy. From 8 to 16 bytes take two moves, which may
 * overlap. */
static inline void payload_copy(void *to, const void *from, size_t length)
{
    if (length >= 8 && length <= 16) {
        memcpy(to, from, 8);
        memcpy((char *)to + length - 8, (const char *)from + length - 8, 8);
    } else if (length == 4) {
        memcpy(to, from, 4);
    } else if (length) {
        long_copy(to, from, length);
    }
}

enum { NONTEMPORAL_ALIGNMENT = 64 };

/* Writes whole cache lines past the caches, where the processor can. All is visible before any later store.
 */
static inline void payload_copy_nontemporal(void *to, const void *from, size_t length)
{
#ifdef __SSE2__
    size_t streamed = (uintptr_t)to % NONTEMPORAL_ALIGNMENT ? 0 : length - length % NONTEMPORAL_ALIGNMENT;
    payload_copy((char *)to + streamed, (const char *)from + streamed, length - streamed);
    for (size_t i = 0; i < streamed / sizeof(__m128i); i++)
        _mm_stream_si128((__m128i *)to + i, _mm_loadu_si128((const __m128i_u *)from + i));
    _mm_sfence();
#else
    memcpy(to, from, length);
#endif
}
