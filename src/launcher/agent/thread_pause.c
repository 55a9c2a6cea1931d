#include "launcher/agent/thread_pause.h"

#include "base/compiler.h"
#include "base/procfs.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>

#ifdef __x86_64__

/* The kernel's result for a system call that is to be made again, unless a signal handler runs first. */
enum { ERESTARTNOHAND = 514 };

/* After a ptrace stop, these go on as if nothing had happened. Many others do not: epoll_wait, sigtimedwait
 * and a socket's calls with a timeout fail with EINTR, and a write to a full pipe returns a short count. */
static bool resumes_unnoticed(long call)
{
    static const long calls[] = {SYS_futex,    SYS_poll,      SYS_ppoll,           SYS_select,
                                 SYS_pselect6, SYS_nanosleep, SYS_clock_nanosleep, SYS_restart_syscall,
                                 SYS_pause,    SYS_wait4,     SYS_waitid,          SYS_rt_sigsuspend};
    for (size_t i = 0; i < array_length(calls); i++)
        if (calls[i] == call)
            return true;
    return false;
}

/* Returns whether the thread sleeps where a stop would disturb it. Linux then shows two of its registers,
 * with which a stack can be followed up to the first function that relies on its frame pointer. */
static bool must_be_left_asleep(pid_t pid, pid_t thread, struct thread_registers *registers)
{
    /* "running", or the call's number (-1 for none), its arguments, the stack pointer and program counter. */
    char text[256];
    procfs_read_thread_file(pid, thread, "syscall", text, sizeof text);
    char *rest;
    long call = strtol(text, &rest, 10);
    if (rest == text || resumes_unnoticed(call) || procfs_thread_state(pid, thread) == 'T')
        return false;
    *registers = (struct thread_registers){.has_only_stack_pointer = true};
    while (*rest == ' ' && rest[1] == '0') {
        registers->general[DWARF_STACK_POINTER] = registers->program_counter;
        registers->program_counter = strtoull(rest, &rest, 16);
    }
    return true;
}

/* A thread that was running may have entered one of the other calls just before the stop. If a signal of the
 * application's has interrupted it too, the handler runs and the call still fails, as it should. */
static void undo_interruption(pid_t thread, struct user_regs_struct *registers)
{
    long call = (long)registers->orig_rax;
    /* A close that fails has closed the descriptor all the same. */
    if (call < 0 || call == SYS_close || (long)registers->rax != -EINTR)
        return;
    registers->rax = (unsigned long long)-ERESTARTNOHAND;
    ptrace(PTRACE_SETREGS, thread, NULL, registers);
}

static int stop(struct thread_pause *pause, pid_t thread)
{
    if (ptrace(PTRACE_SEIZE, thread, NULL, NULL) != 0 || ptrace(PTRACE_INTERRUPT, thread, NULL, NULL) != 0)
        return errno;
    int status;
    while (waitpid(thread, &status, __WALL) < 0)
        if (errno != EINTR)
            return ESRCH;
    struct user_regs_struct raw;
    if (!WIFSTOPPED(status) || ptrace(PTRACE_GETREGS, thread, NULL, &raw) != 0)
        return ESRCH;
    pause->stopped_thread = thread;
    /* The thread stops for us also when it is about to take a signal, which it must then still get. */
    if (status >> 16 != PTRACE_EVENT_STOP)
        pause->intercepted_signal = WSTOPSIG(status);
    pause->registers = (struct thread_registers){
        .program_counter = raw.rip,
        .general = {raw.rax, raw.rdx, raw.rcx, raw.rbx, raw.rsi, raw.rdi, raw.rbp, raw.rsp, raw.r8, raw.r9,
                    raw.r10, raw.r11, raw.r12, raw.r13, raw.r14, raw.r15}};
    undo_interruption(thread, &raw);
    return 0;
}

int thread_pause_begin(struct thread_pause *pause, pid_t pid, pid_t thread)
{
    *pause = (struct thread_pause){0};
    char state = procfs_thread_state(pid, thread);
    if (!state || state == 'Z' || state == 'X')
        return ESRCH;
    return must_be_left_asleep(pid, thread, &pause->registers) ? 0 : stop(pause, thread);
}

#else

int thread_pause_begin(UNUSED struct thread_pause *pause, UNUSED pid_t pid, UNUSED pid_t thread)
{
    return ENOSYS;
}

#endif

void thread_pause_end(const struct thread_pause *pause)
{
    if (pause->stopped_thread)
        ptrace(PTRACE_DETACH, pause->stopped_thread, NULL, (void *)(intptr_t)pause->intercepted_signal);
}
