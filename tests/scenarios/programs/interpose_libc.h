/* Makes one allocation or system call of this process fail. The program defines the C library's functions, so
 * the MPI library and libfabric call these, which pass the call on. It cannot be combined with a sanitizer.
 */
#pragma once

#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define INTERPOSED __attribute__((visibility("default"), used))

/* A bit for each. */
enum call_family { NO_CALL = 0, ALLOCATION = 1, SOCKET_CALL = 2, OTHER_SYSTEM_CALL = 4 };

/* Giving up a small reserve does not make room for this much, so such a request fails again when it is
 * repeated. */
enum { LARGE_ALLOCATION = 1024 * 1024 };

static struct {
    _Atomic enum call_family family;
    atomic_int calls_left;
    atomic_bool refuses_large;
} failing;

/* From now on, the call of these families with this number, counted from 1, fails. */
static inline void fail_call(enum call_family family, int number)
{
    failing.calls_left = number;
    failing.refuses_large = false;
    failing.family = family;
}

/* Returns whether a call has failed. */
static inline bool stop_failing(void)
{
    failing.family = NO_CALL;
    return failing.calls_left <= 0;
}

/* Prints "failed NAME: TEXT", since the process may not live to say more. */
static bool is_chosen(enum call_family family, const char *name, int error)
{
    if (!(failing.family & family) || --failing.calls_left != 0)
        return false;
    char line[200];
    snprintf(line, sizeof line, "failed %s: %s\n", name, strerror(error));
    if (write(STDOUT_FILENO, line, strlen(line)) < 0)
        _exit(1);
    return true;
}

static bool allocation_fails(size_t bytes)
{
    bool is_large = bytes >= LARGE_ALLOCATION;
    bool is_repeated = failing.family == ALLOCATION && is_large && failing.refuses_large;
    if (!is_repeated && !is_chosen(ALLOCATION, "malloc", ENOMEM))
        return false;
    failing.refuses_large = is_large;
    errno = ENOMEM;
    return true;
}

// NOLINTBEGIN(*reserved*,cert-*,*inconsistent-declaration*): the C library's own names for its allocator
void *__libc_malloc(size_t bytes);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *memory, size_t bytes);
void *__libc_memalign(size_t alignment, size_t bytes);

INTERPOSED void *malloc(size_t bytes)
{
    return allocation_fails(bytes) ? NULL : __libc_malloc(bytes);
}

INTERPOSED void *calloc(size_t count, size_t size)
{
    return allocation_fails(count * size) ? NULL : __libc_calloc(count, size);
}

INTERPOSED void *realloc(void *memory, size_t bytes)
{
    return allocation_fails(bytes) ? NULL : __libc_realloc(memory, bytes);
}

INTERPOSED int posix_memalign(void **memory, size_t alignment, size_t bytes)
{
    void *aligned = allocation_fails(bytes) ? NULL : __libc_memalign(alignment, bytes);
    if (!aligned)
        return ENOMEM;
    *memory = aligned;
    return 0;
}
// NOLINTEND(*reserved*,cert-*,*inconsistent-declaration*)

/* Each of these takes at most six integers or pointers, so one prototype passes on the arguments of all. */
typedef long any_function(long, long, long, long, long, long);

#define FAILS_WITH_RESULT(family, name, error, result)                     \
    INTERPOSED any_function interposed_##name __asm__(#name);              \
    long interposed_##name(long a, long b, long c, long d, long e, long f) \
    {                                                                      \
        static _Atomic(any_function *) real;                               \
        if (!real)                                                         \
            real = (any_function *)dlsym(RTLD_NEXT, #name);                \
        if (!is_chosen(family, #name, error))                              \
            return real(a, b, c, d, e, f);                                 \
        errno = error;                                                     \
        return result;                                                     \
    }
#define FAILS_WITH(family, name, error) FAILS_WITH_RESULT(family, name, error, -1)

// clang-format off
FAILS_WITH(SOCKET_CALL, accept, EMFILE)
FAILS_WITH(SOCKET_CALL, accept4, EMFILE)
FAILS_WITH(SOCKET_CALL, bind, ENOMEM)
FAILS_WITH(SOCKET_CALL, connect, ENOBUFS)
FAILS_WITH(OTHER_SYSTEM_CALL, epoll_create1, EMFILE)
FAILS_WITH(SOCKET_CALL, epoll_ctl, ENOMEM)
FAILS_WITH(OTHER_SYSTEM_CALL, eventfd, EMFILE)
FAILS_WITH(OTHER_SYSTEM_CALL, fallocate, ENOSPC)
FAILS_WITH(OTHER_SYSTEM_CALL, fdatasync, EIO)
FAILS_WITH(OTHER_SYSTEM_CALL, fstat, ENOMEM)
FAILS_WITH(OTHER_SYSTEM_CALL, fsync, EIO)
FAILS_WITH(OTHER_SYSTEM_CALL, ftruncate, ENOSPC)
FAILS_WITH(SOCKET_CALL, listen, ENOBUFS)
FAILS_WITH(OTHER_SYSTEM_CALL, memfd_create, EMFILE)
FAILS_WITH(OTHER_SYSTEM_CALL, mmap, ENOMEM)
FAILS_WITH(OTHER_SYSTEM_CALL, open, EMFILE)
FAILS_WITH(OTHER_SYSTEM_CALL, pread, EIO)
FAILS_WITH(OTHER_SYSTEM_CALL, preadv, EIO)
FAILS_WITH(OTHER_SYSTEM_CALL, process_vm_readv, ENOMEM)
FAILS_WITH(OTHER_SYSTEM_CALL, process_vm_writev, ENOMEM)
FAILS_WITH(OTHER_SYSTEM_CALL, pwrite, ENOSPC)
FAILS_WITH(OTHER_SYSTEM_CALL, pwritev, ENOSPC)
FAILS_WITH(SOCKET_CALL, recvmsg, ENOMEM)
FAILS_WITH(SOCKET_CALL, send, ENOBUFS)
FAILS_WITH(SOCKET_CALL, sendmsg, ENOBUFS)
FAILS_WITH(SOCKET_CALL, sendto, ENOBUFS)
FAILS_WITH(SOCKET_CALL, socket, EMFILE)
FAILS_WITH_RESULT(OTHER_SYSTEM_CALL, posix_fallocate, ENOSPC, ENOSPC)
FAILS_WITH_RESULT(OTHER_SYSTEM_CALL, pthread_create, EAGAIN, EAGAIN)
// clang-format on
