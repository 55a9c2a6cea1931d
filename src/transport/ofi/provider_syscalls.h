/* Replaces four of the system calls that libfabric makes, with got_patch.h. Where that cannot be done, the
 * transport still works: its sockets count against the program's soft limit on descriptors, a failed
 * epoll_ctl goes unreported, and a blocking send makes one system call more. The replacements stay for good,
 * so the library is linked with -z nodelete. Any thread may call all but the first. */
#pragma once

#include <stdbool.h>

/* From now on the provider's sockets are placed as base/descriptor_limit.h describes, and a lack of room to
 * watch one terminates the process. */
void provider_syscalls_install(const void *address_in_libfabric);

/* The socket that the provider has made last, or -1. */
int provider_syscalls_newest_socket(void);

bool provider_syscalls_can_skip_poll(void);
/* If so, then while this is set, the provider finds none of its sockets ready on this thread, and makes no
 * system call to ask. The next real poll finds all that it would have found. */
void provider_syscalls_skip_poll(bool skip);
