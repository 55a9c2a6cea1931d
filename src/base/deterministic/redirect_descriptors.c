#include "base/deterministic/redirect_descriptors.h"

#include "base/clock.h"
#include "base/deterministic/delay.h"
#include "base/deterministic/libc.h"
#include "base/deterministic/mailbox.h"
#include "base/deterministic/redirect.h"
#include "base/deterministic/turn.h"

#include <errno.h>
#include <stdarg.h>

static int64_t duration_of_milliseconds(int milliseconds)
{
    return milliseconds < 0 ? NEVER : milliseconds * MILLISECOND;
}

/* By thread: a bit_of each descriptor for which its present wait surely is not. It spares most wake-ups. */
static uint64_t unwatched_descriptors[SCHEDULED_THREAD_LIMIT];

static uint64_t bit_of(int descriptor)
{
    return UINT64_C(1) << (unsigned)descriptor % 64;
}

struct poll_wait {
    struct pollfd *descriptors;
    nfds_t count;
    unsigned wake_reasons;
    int result;
};

static bool is_poll_over(void *subject, int64_t *look_again)
{
    struct poll_wait *wait = subject;
    /* Most waits end with mail, which needs no call of the kernel. */
    wait->result = 0;
    for (struct pollfd *entry = wait->descriptors; entry < wait->descriptors + wait->count; entry++) {
        enum mailbox_kind kind = mailbox_kind_of(entry->fd);
        if (kind == MAILBOX_DATAGRAMS)
            mailbox_refresh(kind, look_again);
        entry->revents = kind != MAILBOX_KIND_COUNT && mailbox_is_ready(kind, look_again) ? POLLIN : 0;
        wait->result += entry->revents != 0;
    }
    /* Even a poll that does not sleep can be interrupted, and when that happens must not show. */
    if (!wait->result)
        wait->result = (int)TEMP_FAILURE_RETRY(libc.poll(wait->descriptors, wait->count, 0));
    return wait->result != 0;
}

static int wait_for_descriptors(struct pollfd *descriptors, nfds_t count, int64_t timeout)
{
    struct poll_wait wait = {descriptors, count, .wake_reasons = WAKE_ON_DESCRIPTOR};
    uint64_t *unwatched = &unwatched_descriptors[own_thread - own_process->threads];
    *unwatched = UINT64_MAX;
    for (nfds_t i = 0; i < count; i++) {
        *unwatched &= ~bit_of(descriptors[i].fd);
        enum mailbox_kind kind = mailbox_kind_of(descriptors[i].fd);
        if (kind != MAILBOX_KIND_COUNT)
            wait.wake_reasons |= WAKE_ON_MAIL << kind;
        if (descriptors[i].events & POLLOUT)
            wait.wake_reasons |= WAKE_ON_ANYONE;
    }
    turn_wait((struct turn_wait){turn_time_after(timeout), wait.wake_reasons, is_poll_over, &wait});
    *unwatched = 0;
    return wait.result;
}

static int scheduled_poll(struct pollfd *descriptors, nfds_t count, int milliseconds)
{
    /* mpiexec's other thread writes the job's output, for a reader outside the job. */
    bool is_for_outside = own_thread && !own_process->is_rank && own_thread != &own_process->threads[0] &&
                          count == 1 && descriptors->events == POLLOUT;
    if (!own_thread || is_for_outside)
        return libc.poll(descriptors, count, milliseconds);
    return wait_for_descriptors(descriptors, count, duration_of_milliseconds(milliseconds));
}

static int scheduled_ppoll(struct pollfd *descriptors, nfds_t count, const struct timespec *timeout,
                           const sigset_t *mask)
{
    if (!own_thread)
        return libc.ppoll(descriptors, count, timeout, mask);
    return wait_for_descriptors(descriptors, count, nanoseconds_of(timeout));
}

/* What _FORTIFY_SOURCE calls in their place. */
static int scheduled_checked_poll(struct pollfd *descriptors, nfds_t count, int milliseconds,
                                  UNUSED size_t room)
{
    return scheduled_poll(descriptors, count, milliseconds);
}

static int scheduled_checked_ppoll(struct pollfd *descriptors, nfds_t count, const struct timespec *timeout,
                                   const sigset_t *mask, UNUSED size_t room)
{
    return scheduled_ppoll(descriptors, count, timeout, mask);
}

struct epoll_wait {
    int poller;
    struct epoll_event *events;
    int count, result;
};

static bool is_epoll_over(void *subject, int64_t *look_again)
{
    struct epoll_wait *wait = subject;
    mailbox_refresh(MAILBOX_DATAGRAMS, look_again);
    wait->result = libc.epoll_wait(wait->poller, wait->events, wait->count, 0);
    bool must_run_event_loop = own_process->must_run_event_loop;
    own_process->must_run_event_loop = false;
    return wait->result != 0 || must_run_event_loop;
}

/* It is the sleep of mpiexec's event loops, and of a rank's service thread. */
static int scheduled_epoll_wait(int poller, struct epoll_event *events, int count, int milliseconds)
{
    if (!own_thread)
        return libc.epoll_wait(poller, events, count, milliseconds);
    struct epoll_wait wait = {.poller = poller, .events = events, .count = count};
    /* libev polls with no timeout until the clock has passed a timer's time, and not only reached it. */
    static bool has_polled_in_vain;
    bool must_let_time_pass = milliseconds == 0 && has_polled_in_vain;
    int64_t timeout = must_let_time_pass ? MICROSECOND : duration_of_milliseconds(milliseconds);
    unsigned reasons = WAKE_ON_DESCRIPTOR | WAKE_ON_MAIL << MAILBOX_DATAGRAMS;
    enum turn_result result =
        turn_wait((struct turn_wait){turn_time_after(timeout), reasons, is_epoll_over, &wait});
    has_polled_in_vain = milliseconds == 0 && result == TURN_TIMED_OUT;
    int64_t delay = wait.result > 0 && own_process->is_rank ? delay_choose(DELAY_NEWS, NULL) : 0;
    if (delay)
        turn_sleep(delay);
    return wait.result;
}

/* The kernel names the process that has connected or listened, or else that has made the pair. */
static bool may_have_other_end(const struct scheduled_process *process, pid_t peer)
{
    if (!peer) /* it is not connected, and may send to anyone */
        return true;
    if (peer == own_process->pid && !own_process->is_rank)
        return !process->is_rank;
    return peer == process->pid || peer == process->program_pid;
}

/* It keeps errno. */
static void wake_other_end(int descriptor)
{
    if (!own_thread)
        return;
    int error = errno;
    struct ucred peer;
    bool is_socket = getsockopt(descriptor, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0;
    for (uint32_t i = 0; is_socket && i < shared_state->live_count; i++)
        if (may_have_other_end(live_process(i), peer.pid))
            turn_wake(live_process(i), WAKE_ON_DESCRIPTOR, turn_now());
    errno = error;
}

static size_t count_bytes(const struct msghdr *message)
{
    size_t bytes = 0;
    for (size_t i = 0; i < message->msg_iovlen; i++)
        bytes += message->msg_iov[i].iov_len;
    return bytes;
}

static void wake_senders(void)
{
    for (uint32_t i = 0; i < shared_state->live_count; i++)
        if (live_process(i)->has_lacked_room)
            turn_wake(live_process(i), WAKE_ON_DESCRIPTOR, turn_now());
}

static bool would_block(int descriptor, int flags, ssize_t result)
{
    if (result >= 0 || errno != EAGAIN || flags & MSG_DONTWAIT)
        return false;
    bool is_blocking = !(libc.fcntl(descriptor, F_GETFL) & O_NONBLOCK);
    errno = EAGAIN;
    return is_blocking;
}

static ssize_t scheduled_sendmsg(int descriptor, const struct msghdr *message, int flags)
{
    if (!own_thread)
        return libc.sendmsg(descriptor, message, flags);
    for (bool is_first = true;; is_first = false) {
        ssize_t result = libc.sendmsg(descriptor, message, flags | MSG_DONTWAIT);
        wake_other_end(descriptor);
        if (!own_process->is_rank && (result < 0 ? errno == EAGAIN : (size_t)result < count_bytes(message)))
            own_process->has_lacked_room = true;
        if (!would_block(descriptor, flags, result))
            return result;
        /* An agent empties its rank's link at once, so that costs the rank no place in the order. */
        if (is_first)
            turn_let_launcher_run();
        else
            wait_for_descriptors(&(struct pollfd){.fd = descriptor, .events = POLLOUT}, 1, NEVER);
    }
}

static ssize_t scheduled_send(int descriptor, const void *bytes, size_t count, int flags)
{
    if (!own_thread)
        return libc.send(descriptor, bytes, count, flags);
    struct iovec part = {(void *)bytes, count};
    return scheduled_sendmsg(descriptor, &(struct msghdr){.msg_iov = &part, .msg_iovlen = 1}, flags);
}

static ssize_t scheduled_recvmsg(int descriptor, struct msghdr *message, int flags)
{
    if (!own_thread)
        return libc.recvmsg(descriptor, message, flags);
    for (;;) {
        ssize_t result = libc.recvmsg(descriptor, message, flags | MSG_DONTWAIT);
        if (result > 0)
            wake_senders();
        if (!would_block(descriptor, flags, result))
            return result;
        wait_for_descriptors(&(struct pollfd){.fd = descriptor, .events = POLLIN}, 1, NEVER);
    }
}

static ssize_t scheduled_recv(int descriptor, void *bytes, size_t count, int flags)
{
    if (!own_thread)
        return libc.recv(descriptor, bytes, count, flags);
    struct iovec part = {bytes, count};
    return scheduled_recvmsg(descriptor, &(struct msghdr){.msg_iov = &part, .msg_iovlen = 1}, flags);
}

static ssize_t scheduled_checked_recv(int descriptor, void *bytes, size_t count, UNUSED size_t room,
                                      int flags)
{
    return scheduled_recv(descriptor, bytes, count, flags);
}

static int scheduled_connect(int descriptor, __CONST_SOCKADDR_ARG address, socklen_t bytes)
{
    int result = libc.connect(descriptor, address, bytes);
    wake_other_end(descriptor);
    return result;
}

static int scheduled_shutdown(int descriptor, int how)
{
    wake_other_end(descriptor);
    return libc.shutdown(descriptor, how);
}

static int scheduled_close(int descriptor)
{
    wake_other_end(descriptor);
    return libc.close(descriptor);
}

static int scheduled_eventfd_write(int descriptor, eventfd_t value)
{
    for (uint32_t i = 0; own_thread && i < own_process->thread_count; i++)
        if (!(unwatched_descriptors[i] & bit_of(descriptor)))
            turn_wake_thread(&own_process->threads[i], WAKE_ON_DESCRIPTOR, turn_now());
    return libc.eventfd_write(descriptor, value);
}

/* libev wakes its loop from another thread with it. */
static ssize_t scheduled_write(int descriptor, const void *bytes, size_t count)
{
    if (own_thread && !own_process->is_rank)
        turn_wake(own_process, WAKE_ON_DESCRIPTOR, turn_now());
    return libc.write(descriptor, bytes, count);
}

struct lock_wait {
    int descriptor, command;
    void *range;
    int result;
};

static bool is_lock_wait_over(void *subject, UNUSED int64_t *look_again)
{
    struct lock_wait *wait = subject;
    wait->result = libc.fcntl(wait->descriptor, wait->command, wait->range);
    return wait->result == 0 || (errno != EAGAIN && errno != EACCES);
}

static int scheduled_fcntl(int descriptor, int command, ...)
{
    va_list arguments;
    va_start(arguments, command);
    void *argument = va_arg(arguments, void *); /* as the C library reads it, whatever the command */
    va_end(arguments);
    if (!own_thread || (command != F_SETLKW && command != F_OFD_SETLKW))
        return libc.fcntl(descriptor, command, argument);
    struct lock_wait wait = {descriptor, command == F_SETLKW ? F_SETLK : F_OFD_SETLK, .range = argument};
    turn_wait((struct turn_wait){NEVER, WAKE_ON_ANYONE, is_lock_wait_over, &wait});
    return wait.result;
}

bool redirect_descriptors(const void *address)
{
    const struct got_patch table[] = {
        REDIRECTION(poll, scheduled_poll),
        REDIRECTION(ppoll, scheduled_ppoll),
        {"__poll_chk", (void (*)(void))scheduled_checked_poll},
        {"__ppoll_chk", (void (*)(void))scheduled_checked_ppoll},
        REDIRECTION(epoll_wait, scheduled_epoll_wait),
        REDIRECTION(sendmsg, scheduled_sendmsg),
        REDIRECTION(send, scheduled_send),
        REDIRECTION(recvmsg, scheduled_recvmsg),
        REDIRECTION(recv, scheduled_recv),
        {"__recv_chk", (void (*)(void))scheduled_checked_recv},
        REDIRECTION(connect, scheduled_connect),
        REDIRECTION(shutdown, scheduled_shutdown),
        REDIRECTION(close, scheduled_close),
        REDIRECTION(eventfd_write, scheduled_eventfd_write),
        REDIRECTION(write, scheduled_write),
        REDIRECTION(fcntl, scheduled_fcntl),
        {"fcntl64", (void (*)(void))scheduled_fcntl},
    };
    return got_patch_replace_all(address, table, array_length(table));
}
