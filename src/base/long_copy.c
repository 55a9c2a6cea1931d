#include "base/long_copy.h"

#include <stdatomic.h>
#include <sys/param.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

enum { PIECE_BYTES = 2048 }; /* glibc's least threshold for the string instruction is just above */

/* The feature "fast short REP MOV" came with Zen 3. */
static bool is_zen_3_or_later(void)
{
#ifdef __x86_64__
    enum { EXTENDED_FEATURES = 7, FAST_SHORT_REP_MOV = 1 << 4 };
    unsigned eax, ebx, ecx, edx;
    return __builtin_cpu_is("amd") && __get_cpuid_count(EXTENDED_FEATURES, 0, &eax, &ebx, &ecx, &edx) &&
           (edx & FAST_SHORT_REP_MOV);
#else
    return false;
#endif
}

bool long_copy_string_is_slow(uintptr_t to, uintptr_t from)
{
    /* A hypervisor takes microseconds to answer the question. */
    static _Atomic enum { NOT_ASKED, AFFECTED, UNAFFECTED } processor;
    if (!long_copy_has_slow_distance(to, from))
        return false;
    if (processor == NOT_ASKED)
        processor = is_zen_3_or_later() ? AFFECTED : UNAFFECTED;
    return processor == AFFECTED;
}

__attribute__((noinline)) void long_copy_in_pieces(void *to, const void *from, size_t length)
{
    bool would_overwrite_source = (uintptr_t)to - (uintptr_t)from < length;
    bool uses_pieces = length > PIECE_BYTES && !would_overwrite_source &&
                       long_copy_string_is_slow((uintptr_t)to, (uintptr_t)from);
    size_t step = uses_pieces ? PIECE_BYTES : length;
    for (size_t done = 0; done < length; done += step)
        memmove((char *)to + done, (const char *)from + done, MIN(length - done, step));
}
