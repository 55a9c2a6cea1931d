/* The C library's own functions, for a process in which the plain names have been redirected (redirect.h).
 * Any thread may call them once libc_load has returned. */
#pragma once

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdint.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

// clang-format off
#define EACH_LIBC_FUNCTION(DO) \
    DO(clock_gettime) DO(clock_nanosleep) DO(close) DO(connect) DO(epoll_wait) DO(eventfd_write) \
    DO(fcntl) DO(fork) DO(kill) DO(nanosleep) DO(pause) DO(poll) DO(ppoll) DO(pthread_cond_broadcast) \
    DO(pthread_cond_signal) DO(pthread_cond_wait) DO(pthread_create) DO(pthread_mutex_lock) DO(raise) \
    DO(recv) DO(recvmsg) DO(sched_yield) DO(select) DO(sem_wait) DO(send) DO(sendmsg) DO(shutdown) \
    DO(syscall) DO(write)
// clang-format on

extern struct libc_functions {
#define LIBC_FIELD(name) __typeof__(name) *name;
    EACH_LIBC_FUNCTION(LIBC_FIELD)
#undef LIBC_FIELD
} libc;

void libc_load(void);

/* In nanoseconds, as in base/clock.h. */
int64_t libc_real_time(void);
void libc_real_sleep(int64_t duration);
struct timespec timespec_of(int64_t nanoseconds);
/* NEVER for NULL, and for a time so long that sums would overflow. */
int64_t nanoseconds_of(const struct timespec *time);
