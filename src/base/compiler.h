/* Small helpers that C11 lacks. */
#pragma once

#include <stddef.h>

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define container_of(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
#define array_length(array) (sizeof(array) / sizeof((array)[0]))
#define UNUSED __attribute__((unused))
#define ALWAYS_INLINE inline __attribute__((always_inline))
#define COLD __attribute__((cold, noinline))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, format_index + 1)))
#define THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))
