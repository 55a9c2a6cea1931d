#include "transport/resource_shortage.h"

#include "base/descriptor_limit.h"
#include "base/fatal.h"
#include "base/memory.h"

#include <errno.h>
#include <sys/mman.h>

bool shortage_is_cause_of(int error)
{
    /* ENOSPC is epoll's limit on watched descriptors. */
    return error == EMFILE || error == ENFILE || error == ENOMEM || error == ENOBUFS || error == ENOSPC;
}

void shortage_exit(const char *action, int error, enum limit_request request, size_t bytes)
{
    descriptor_raise_limit(); /* so that the text names the limit that was in force */
    fatal_exit("cannot %s: %s", action, limit_explain(error, request, bytes).text);
}

int shortage_check(int result, const char *action)
{
    if (result < 0)
        shortage_exit(action, errno, LIMIT_DESCRIPTOR, 0);
    return result;
}

void *shortage_checked_map(const char *action, size_t bytes, int flags, int descriptor)
{
    for (;;) {
        void *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, flags, descriptor, 0);
        if (memory != MAP_FAILED)
            return memory;
        /* After mlockall(MCL_FUTURE), a new mapping counts as locked memory. */
        if (errno == EAGAIN)
            shortage_exit(action, errno, LIMIT_LOCKED_MEMORY, bytes);
        if (errno != ENOMEM || !memory_draw_on_reserve())
            shortage_exit(action, errno, LIMIT_MEMORY, bytes);
    }
}
