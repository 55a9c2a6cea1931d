#include "core/deterministic/program_calls.h"

#include "base/clock.h"
#include "base/deterministic/libc.h"
#include "base/deterministic/redirect.h"
#include "base/deterministic/redirect_signals.h"
#include "base/deterministic/redirect_time.h"
#include "base/deterministic/turn.h"
#include "core/deterministic/application_thread.h"

#include <errno.h>
#include <link.h>
#include <string.h>
#include <sys/param.h>

/* The last that this thread has read. */
static THREAD_LOCAL struct {
    clockid_t clock;
    int64_t time;
} last_reading;

static int program_nanosleep(const struct timespec *duration, struct timespec *left)
{
    if (!application_thread_takes_turns())
        return libc.nanosleep(duration, left);
    application_thread_enter();
    int result = scheduled_nanosleep(duration, left);
    application_thread_leave();
    return result;
}

static int sleep_for(int64_t duration)
{
    struct timespec time = timespec_of(duration);
    return program_nanosleep(&time, NULL);
}

static int program_usleep(useconds_t microseconds)
{
    return sleep_for(microseconds * MICROSECOND);
}

static unsigned program_sleep(unsigned seconds)
{
    struct timespec left = {0};
    return program_nanosleep(&(struct timespec){.tv_sec = seconds}, &left) == 0 ? 0 : (unsigned)left.tv_sec;
}

static int program_pause(void)
{
    if (!application_thread_takes_turns())
        return libc.pause();
    application_thread_enter();
    int result = scheduled_pause();
    application_thread_leave();
    return result;
}

static int program_yield(void)
{
    if (!application_thread_takes_turns())
        return libc.sched_yield();
    application_thread_enter();
    scheduled_yield();
    application_thread_leave();
    return 0;
}

static int program_clock_gettime(clockid_t clock, struct timespec *time)
{
    int result = libc.clock_gettime(clock, time);
    if (result == 0 && application_thread_takes_turns()) {
        shared_state->clock_reader = process_index_of(own_process);
        last_reading.clock = clock;
        last_reading.time = time->tv_sec * SECOND + time->tv_nsec;
    }
    return result;
}

/* Python sleeps until a time that it has just computed from a reading of the clock. The difference from that
 * reading is the same in every run. */
static int program_clock_nanosleep(clockid_t clock, int flags, const struct timespec *time,
                                   struct timespec *left)
{
    if (!application_thread_takes_turns() || (clock != CLOCK_MONOTONIC && clock != CLOCK_REALTIME))
        return libc.clock_nanosleep(clock, flags, time, left);
    if (!(flags & TIMER_ABSTIME))
        return program_nanosleep(time, left) == 0 ? 0 : errno;
    struct timespec now;
    if (!last_reading.time || last_reading.clock != clock)
        program_clock_gettime(clock, &now);
    int64_t duration = time->tv_sec * SECOND + time->tv_nsec - last_reading.time;
    last_reading.time += duration;
    return sleep_for(MAX(duration, 0)) == 0 ? 0 : errno;
}

/* For the real waits that a handler ends with EINTR in spite of SA_RESTART. Returns the former mask. */
static sigset_t block_sampling_signal(void)
{
    sigset_t sampling, former;
    sigemptyset(&sampling);
    if (turn_hooks.sampling_signal)
        sigaddset(&sampling, turn_hooks.sampling_signal);
    pthread_sigmask(SIG_BLOCK, &sampling, &former);
    return former;
}

static int program_poll(struct pollfd *descriptors, nfds_t count, int milliseconds)
{
    if (!count && application_thread_takes_turns())
        return milliseconds < 0 ? program_pause() : sleep_for(milliseconds * MILLISECOND);
    sigset_t former = block_sampling_signal();
    int result = libc.poll(descriptors, count, milliseconds);
    pthread_sigmask(SIG_SETMASK, &former, NULL);
    return result;
}

/* What _FORTIFY_SOURCE calls in its place. */
static int program_checked_poll(struct pollfd *descriptors, nfds_t count, int milliseconds,
                                UNUSED size_t room)
{
    return program_poll(descriptors, count, milliseconds);
}

static int program_select(int count, fd_set *readable, fd_set *writable, fd_set *failed,
                          struct timeval *timeout)
{
    if (!count && application_thread_takes_turns())
        return timeout ? sleep_for(timeout->tv_sec * SECOND + timeout->tv_usec * MICROSECOND)
                       : program_pause();
    sigset_t former = block_sampling_signal();
    int result = libc.select(count, readable, writable, failed, timeout);
    pthread_sigmask(SIG_SETMASK, &former, NULL);
    return result;
}

static int program_epoll_wait(int poller, struct epoll_event *events, int count, int milliseconds)
{
    sigset_t former = block_sampling_signal();
    int result = libc.epoll_wait(poller, events, count, milliseconds);
    pthread_sigmask(SIG_SETMASK, &former, NULL);
    return result;
}

/* The sanitizers' runtimes call the C library on their own behalf. */
static bool is_applications(const struct dl_phdr_info *object)
{
    extern const ElfW(Ehdr) __ehdr_start; /* the linker's name for this library's own header */
    bool is_this_library =
        (const char *)object->dlpi_phdr == (const char *)&__ehdr_start + __ehdr_start.e_phoff;
    return !is_this_library && !strstr(object->dlpi_name, "san.so");
}

static int redirect_in_object(struct dl_phdr_info *object, UNUSED size_t size, void *is_program)
{
    const struct got_patch everywhere[] = {
        REDIRECTION(nanosleep, program_nanosleep),
        REDIRECTION(usleep, program_usleep),
        REDIRECTION(sleep, program_sleep),
        REDIRECTION(pause, program_pause),
        REDIRECTION(clock_nanosleep, program_clock_nanosleep),
        REDIRECTION(clock_gettime, program_clock_gettime),
        REDIRECTION(poll, program_poll),
        {"__poll_chk", (void (*)(void))program_checked_poll},
        REDIRECTION(select, program_select),
        REDIRECTION(epoll_wait, program_epoll_wait),
        REDIRECTION(kill, scheduled_kill),
        REDIRECTION(raise, scheduled_raise),
    };
    /* In a library, such as OpenMP's, it waits for the process's own threads. */
    const struct got_patch in_program[] = {REDIRECTION(sched_yield, program_yield)};
    const void *address = object->dlpi_phdr;
    if (is_applications(object))
        got_patch_replace_all(address, everywhere, array_length(everywhere));
    if (*(bool *)is_program)
        got_patch_replace_all(address, in_program, array_length(in_program));
    *(bool *)is_program = false;
    return 0;
}

static int count_loads(struct dl_phdr_info *object, UNUSED size_t size, void *count)
{
    *(unsigned long long *)count = object->dlpi_adds;
    return 1;
}

void program_calls_redirect(void)
{
    static unsigned long long redirected_load_count;
    unsigned long long load_count = 0;
    dl_iterate_phdr(count_loads, &load_count);
    if (load_count == redirected_load_count)
        return;
    redirected_load_count = load_count;
    bool is_program = true; /* it comes first */
    dl_iterate_phdr(redirect_in_object, &is_program);
}
