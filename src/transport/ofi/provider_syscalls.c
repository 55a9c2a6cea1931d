#include "transport/ofi/provider_syscalls.h"

#include "base/compiler.h"
#include "base/descriptor_limit.h"
#include "base/got_patch.h"
#include "transport/resource_shortage.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/socket.h>

/* The latest that the provider has made. Atomic, since the application may use libfabric too. */
static _Atomic int newest_socket = -1;

static int take_new_socket(int descriptor, rlim_t limit)
{
    descriptor = descriptor_move_up(descriptor);
    descriptor_restore_limit(limit);
    if (descriptor >= 0)
        newest_socket = descriptor;
    return descriptor;
}

static int socket_for_provider(int domain, int type, int protocol)
{
    rlim_t limit = descriptor_raise_limit();
    return take_new_socket(socket(domain, type, protocol), limit);
}

static int accept_for_provider(int listener, struct sockaddr *address, socklen_t *length)
{
    rlim_t limit = descriptor_raise_limit();
    return take_new_socket(accept(listener, address, length), limit);
}

/* When this fails in the middle of a handshake, the provider tells nobody, and both ends wait for ever. */
static int epoll_ctl_for_provider(int set, int operation, int descriptor, struct epoll_event *event)
{
    int result = epoll_ctl(set, operation, descriptor, event);
    if (result != 0 && shortage_is_cause_of(errno))
        shortage_exit("watch a socket", errno, LIMIT_DESCRIPTOR, 0);
    return result;
}

static bool can_skip_polling;
static THREAD_LOCAL bool skips_polling;

static int epoll_wait_for_provider(int set, struct epoll_event *events, int max_events, int timeout)
{
    if (skips_polling && timeout == 0)
        return 0;
    return epoll_wait(set, events, max_events, timeout);
}

void provider_syscalls_skip_poll(bool skip)
{
    skips_polling = skip;
}

bool provider_syscalls_can_skip_poll(void)
{
    return can_skip_polling;
}

/* The provider keeps the number that the kernel gives it, and accepts connections while the application runs.
 * So only its own calls are a safe place to choose another number. */
void provider_syscalls_install(const void *address_in_libfabric)
{
    got_patch_replace(address_in_libfabric, "socket", (void (*)(void))socket_for_provider);
    got_patch_replace(address_in_libfabric, "accept", (void (*)(void))accept_for_provider);
    got_patch_replace(address_in_libfabric, "epoll_ctl", (void (*)(void))epoll_ctl_for_provider);
    can_skip_polling =
        got_patch_replace(address_in_libfabric, "epoll_wait", (void (*)(void))epoll_wait_for_provider);
}

int provider_syscalls_newest_socket(void)
{
    return newest_socket;
}
