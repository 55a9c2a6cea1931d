#include "core/termination/termination_handler.h"

#include "base/clock.h"
#include "base/settings.h"
#include "base/thread.h"
#include "core/pmi/pmi.h"

#include <linux/futex.h>
#include <poll.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define STREAM_LOCK_TIMEOUT (20 * MILLISECOND)
enum { STREAM_WRITE_TIMEOUT_MS = 100 };

struct handler_call {
    MPIX_Termination_function *handler;
    void *state;
    int cause, origin, status;
    _Atomic uint32_t has_returned; /* a futex */
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct handler_call registered;

void termination_handler_set(MPIX_Termination_function *handler, void *state)
{
    pthread_mutex_lock(&mutex);
    registered.handler = handler;
    registered.state = state;
    pthread_mutex_unlock(&mutex);
}

static void *call_handler(void *argument)
{
    struct handler_call *call = argument;
    call->handler(call->cause, call->origin, call->status, call->state);
    call->has_returned = true;
    syscall(SYS_futex, &call->has_returned, FUTEX_WAKE_PRIVATE, 1);
    return NULL;
}

/* glibc before 2.30 has no semaphore that waits by the monotonic clock. */
static void await_return(struct handler_call *call, int64_t limit)
{
    for (int64_t left; !call->has_returned && (left = limit - clock_now()) > 0;)
        syscall(SYS_futex, &call->has_returned, FUTEX_WAIT_PRIVATE, false,
                &(struct timespec){left / SECOND, left % SECOND});
}

void termination_handler_run(int cause, int origin, int status)
{
    static struct handler_call call;
    pthread_mutex_lock(&mutex);
    call = (struct handler_call){.handler = registered.handler,
                                 .state = registered.state,
                                 .cause = cause,
                                 .origin = origin,
                                 .status = status};
    pthread_mutex_unlock(&mutex);
    int64_t limit = clock_now() + settings.grace;
    if (!call.handler)
        return;
    int error = thread_start_for_application("exeunt-handler", call_handler, &call);
    if (error)
        dprintf(STDERR_FILENO, "exeunt: cannot start a thread for the termination handler: %s\n",
                thread_explain(error).text);
    else
        await_return(&call, limit);
}

/* The application's thread may hold the stream for a moment, or for good if it is blocked in a write. */
static void flush(FILE *stream)
{
    for (int64_t limit = clock_now() + STREAM_LOCK_TIMEOUT; ftrylockfile(stream) != 0; sched_yield())
        if (clock_now() > limit)
            return;
    if (__fpending(stream) &&
        poll(&(struct pollfd){.fd = fileno(stream), .events = POLLOUT}, 1, STREAM_WRITE_TIMEOUT_MS) > 0)
        fflush(stream);
    funlockfile(stream);
}

void termination_flush_output(void)
{
    flush(stdout);
    flush(stderr);
}

/* A rank that crashes cannot flush, so each line goes to the launcher's pipe at once. This runs before main,
 * so that the program's call setvbuf wins. */
void termination_buffer_output_by_line(void)
{
    struct stat output;
    if (pmi_has_launcher() && fstat(STDOUT_FILENO, &output) == 0 && S_ISFIFO(output.st_mode))
        setlinebuf(stdout);
}
