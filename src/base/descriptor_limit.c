#include "base/descriptor_limit.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/select.h>
#include <unistd.h>

rlim_t descriptor_raise_limit(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    if (limit.rlim_cur < limit.rlim_max)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
    return limit.rlim_cur;
}

void descriptor_restore_limit(rlim_t limit)
{
    int errno_before = errno;
    struct rlimit now = {0};
    getrlimit(RLIMIT_NOFILE, &now);
    /* If the limit is no longer the raised one, another thread has set it meanwhile, and that stands. */
    if (now.rlim_cur == now.rlim_max && limit < now.rlim_max)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit, now.rlim_max});
    errno = errno_before;
}

int descriptor_move_up(int descriptor)
{
    if (descriptor < 0 || descriptor >= FD_SETSIZE)
        return descriptor;
    int errno_before = errno;
    int copy = fcntl(descriptor, F_DUPFD_CLOEXEC, FD_SETSIZE);
    if (copy >= 0)
        close(descriptor);
    errno = errno_before;
    return copy >= 0 ? copy : descriptor;
}

void descriptor_prepare(void)
{
    rlim_t limit = descriptor_raise_limit();
    int descriptor = descriptor_move_up(open("/", O_PATH | O_CLOEXEC));
    descriptor_restore_limit(limit);
    if (descriptor >= 0)
        close(descriptor);
}
