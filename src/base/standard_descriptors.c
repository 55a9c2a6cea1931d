#include "base/standard_descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

int standard_descriptors_reserve(void)
{
    for (int standard = STDIN_FILENO; standard <= STDERR_FILENO; standard++) {
        if (fcntl(standard, F_GETFD) >= 0)
            continue;
        int placeholder = open("/dev/null", O_PATH | O_CLOEXEC);
        if (placeholder < 0)
            return errno;
        /* Another thread has reopened it meanwhile. */
        if (placeholder > STDERR_FILENO)
            close(placeholder);
    }
    return 0;
}
