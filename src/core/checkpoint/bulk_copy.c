#include "core/checkpoint/bulk_copy.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

/* Linux 5.14 has it. An older one refuses it, and the copy then takes the faults. */
#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

enum {
    LARGE_BYTES = 4 << 20,  /* a smaller copy is a plain one */
    STEP_BYTES = 256 << 10, /* the pages that the kernel has just cleared are still in the cache */
    LINE_BYTES = 64,
};

static size_t distance_to_boundary(const void *address, size_t alignment)
{
    return (alignment - (uintptr_t)address % alignment) % alignment;
}

/* glibc does the same, but only above a size that can be hundreds of MiB. */
void bulk_copy_to_cold(void *to, const void *from, size_t bytes)
{
    size_t done = 0;
#ifdef __SSE2__
    if (bytes >= LARGE_BYTES) {
        done = distance_to_boundary(to, LINE_BYTES);
        memcpy(to, from, done);
        for (; bytes - done >= LINE_BYTES; done += LINE_BYTES) {
            const __m128i *source = (const void *)((const char *)from + done);
            __m128i *destination = (void *)((char *)to + done);
            _mm_stream_si128(destination, _mm_loadu_si128(source));
            _mm_stream_si128(destination + 1, _mm_loadu_si128(source + 1));
            _mm_stream_si128(destination + 2, _mm_loadu_si128(source + 2));
            _mm_stream_si128(destination + 3, _mm_loadu_si128(source + 3));
        }
        _mm_sfence();
    }
#endif
    memcpy((char *)to + done, (const char *)from + done, bytes - done);
}

static bool is_resident(void *page)
{
    unsigned char state;
    return mincore(page, 1, &state) != 0 || (state & 1);
}

void bulk_copy_to_untouched(void *to, const void *from, size_t bytes)
{
    size_t done = 0;
    size_t page_bytes = (size_t)sysconf(_SC_PAGESIZE);
    size_t head = distance_to_boundary(to, page_bytes);
    if (bytes >= LARGE_BYTES && !is_resident((char *)to + head + LARGE_BYTES / 2)) {
        memcpy(to, from, head);
        for (done = head; bytes - done >= STEP_BYTES; done += STEP_BYTES) {
            madvise((char *)to + done, STEP_BYTES, MADV_POPULATE_WRITE);
            memcpy((char *)to + done, (const char *)from + done, STEP_BYTES);
        }
    }
    memcpy((char *)to + done, (const char *)from + done, bytes - done);
}
