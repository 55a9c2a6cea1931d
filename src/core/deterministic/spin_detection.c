#include "core/deterministic/spin_detection.h"

#include "base/clock.h"
#include "base/compiler.h"
#include "base/deterministic/libc.h"
#include "base/deterministic/turn.h"
#include "base/thread.h"

#include <errno.h>
#include <sodium.h>
#include <stdbool.h>
#include <sys/syscall.h>
#include <ucontext.h>

/* Of processor time, so that it does not fire while the thread blocks. */
#define WATCH_INTERVAL (2 * MILLISECOND)
/* That timer is too coarse for the samples, which have one of real time. */
#define SAMPLE_INTERVAL (100 * MICROSECOND)
enum { SAMPLES = 64, MAX_STATES = 24, STACK_BYTES = 256 };

static void (*on_spin)(void); /* NULL until it is started */
static int watch_timer, sample_timer;
static bool is_timer_set;
static volatile sig_atomic_t is_in_application, sample_count;
static uint64_t states[MAX_STATES];
static int state_count;
static int64_t processor_time_of_last_sample;

/* Before 2.34 glibc has its timers in a library of their own. */
static bool create_timer(clockid_t clock, int *timer)
{
    struct sigevent event = {
        .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGURG, ._sigev_un._tid = thread_id()};
    return libc.syscall(SYS_timer_create, clock, &event, timer) == 0;
}

static void set_timer(int timer, int64_t delay, int64_t interval)
{
    struct itimerspec setting = {.it_interval = timespec_of(interval), .it_value = timespec_of(delay)};
    libc.syscall(SYS_timer_settime, timer, 0, &setting, NULL);
}

static int64_t processor_time(void)
{
    struct timespec time;
    libc.clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return nanoseconds_of(&time);
}

static void add_bytes(uint64_t *hash, const void *bytes, size_t count)
{
    uint64_t key[2] = {*hash, 0};
    crypto_shorthash((uint8_t *)hash, bytes, count, (const uint8_t *)key);
}

/* 0 just after a call of the kernel: a loop that reads a file gets somewhere although its state is the same.
 */
static uint64_t hash_state(UNUSED const mcontext_t *machine)
{
    uint64_t hash = 0;
#if defined(__x86_64__)
    enum { RED_ZONE_BYTES = 128 };
    if (machine->gregs[REG_RCX] == machine->gregs[REG_RIP])
        return 0;
    add_bytes(&hash, machine->gregs, (REG_RIP + 1) * sizeof(greg_t));
    add_bytes(&hash, machine->fpregs->_st, sizeof machine->fpregs->_st);
    add_bytes(&hash, machine->fpregs->_xmm, sizeof machine->fpregs->_xmm);
    add_bytes(&hash, (const char *)machine->gregs[REG_RSP] - RED_ZONE_BYTES, STACK_BYTES);
#elif defined(__aarch64__)
    const uint32_t system_call_instruction = 0xd4000001;
    if (((const uint32_t *)machine->pc)[-1] == system_call_instruction)
        return 0;
    add_bytes(&hash, machine->regs, offsetof(mcontext_t, pstate) - offsetof(mcontext_t, regs));
    add_bytes(&hash, machine->__reserved, sizeof(struct fpsimd_context));
    add_bytes(&hash, (const char *)machine->sp, STACK_BYTES);
#endif
    return hash;
}

/* False if the thread is seen to get somewhere. */
static bool note_state(uint64_t state)
{
    if (!sample_count)
        state_count = 0;
    for (int i = 0; i < state_count; i++)
        if (states[i] == state)
            return true;
    if (!state || state_count == MAX_STATES)
        return false;
    states[state_count++] = state;
    return true;
}

static void take_sample(const ucontext_t *context)
{
    /* A thread that has hardly run is in the same state for that reason alone. */
    if (processor_time() - processor_time_of_last_sample < SAMPLE_INTERVAL / 2)
        return;
    if (!note_state(hash_state(&context->uc_mcontext))) {
        sample_count = 0;
    } else if (++sample_count < SAMPLES) {
        set_timer(sample_timer, SAMPLE_INTERVAL, 0);
    } else {
        sample_count = 0;
        on_spin();
    }
    processor_time_of_last_sample = processor_time();
}

static void on_signal(UNUSED int signal, siginfo_t *info, void *context)
{
    int error = errno;
    if (info->si_code == SI_TIMER && is_in_application)
        take_sample(context);
    errno = error;
}

void spin_detection_start(void (*give_way)(void))
{
    static bool has_tried;
    struct sigaction former;
    if (has_tried)
        return;
    has_tried = true;
    if (sigaction(SIGURG, NULL, &former) != 0 || former.sa_handler != SIG_DFL ||
        !create_timer(CLOCK_THREAD_CPUTIME_ID, &watch_timer) || !create_timer(CLOCK_MONOTONIC, &sample_timer))
        return;
    on_spin = give_way;
    turn_hooks.sampling_signal = SIGURG;
    sigaction(SIGURG, &(struct sigaction){.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART},
              NULL);
}

void spin_detection_resume(void)
{
    if (on_spin && !is_timer_set)
        set_timer(watch_timer, WATCH_INTERVAL, WATCH_INTERVAL);
    is_timer_set = on_spin != NULL;
    is_in_application = true;
}

void spin_detection_suspend(void)
{
    is_in_application = false;
    sample_count = 0;
}

void spin_detection_stop_timer(void)
{
    if (!is_timer_set)
        return;
    is_timer_set = false;
    set_timer(watch_timer, 0, 0);
    set_timer(sample_timer, 0, 0);
}
