#include "core/termination/termination_handler.h"

#include "base/agent_link.h"
#include "base/clock.h"
#include "base/settings.h"
#include "base/thread.h"
#include "core/pmi/pmix_client.h"

#include <poll.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

struct speech {
    MPIX_Termination_function *handler;
    void *state;
    int cause, origin, status;
    sem_t over;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct speech speech;

void termination_handler_set(MPIX_Termination_function *handler, void *state)
{
    pthread_mutex_lock(&mutex);
    speech.handler = handler;
    speech.state = state;
    pthread_mutex_unlock(&mutex);
}

static void *speak(void *argument)
{
    struct speech *own = argument;
    own->handler(own->cause, own->origin, own->status, own->state);
    sem_post(&own->over);
    return NULL;
}

void termination_handler_run(int cause, int origin, int status)
{
    static struct speech own;
    pthread_mutex_lock(&mutex);
    own = (struct speech){speech.handler, speech.state, cause, origin, status, {{0}}};
    pthread_mutex_unlock(&mutex);
    sem_init(&own.over, 0, 0);
    int64_t limit = clock_now() + settings.grace;
    if (!own.handler)
        return;
    int error = thread_start_for_application("exeunt-handler", speak, &own);
    if (error)
        dprintf(STDERR_FILENO, "exeunt: cannot start a thread for the termination handler: %s\n",
                thread_explain(error).text);
    else
        sem_clockwait(&own.over, CLOCK_MONOTONIC, &(struct timespec){limit / SECOND, limit % SECOND});
}

/* The application's thread may hold the stream for a moment, or for good if it is blocked in a write. */
static void flush(FILE *stream)
{
    for (int64_t limit = clock_now() + 20 * MILLISECOND; ftrylockfile(stream) != 0; sched_yield())
        if (clock_now() > limit)
            return;
    if (__fpending(stream) && poll(&(struct pollfd){.fd = fileno(stream), .events = POLLOUT}, 1, 100) > 0)
        fflush(stream);
    funlockfile(stream);
}

void termination_flush_output(void)
{
    flush(stdout);
    flush(stderr);
}

/* A rank that crashes cannot flush, so each line goes to the launcher's pipe at once. This runs before main,
 * so that the program's own setvbuf wins. */
void termination_buffer_output_by_line(void)
{
    struct stat output;
    if ((getenv(LINK_VARIABLE) || pmix_client_is_present()) && fstat(STDOUT_FILENO, &output) == 0 &&
        S_ISFIFO(output.st_mode))
        setlinebuf(stdout);
}
