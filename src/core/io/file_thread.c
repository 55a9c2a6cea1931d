#include "core/io/file_thread.h"

#include "base/thread.h"
#include "core/engine/library_engine.h"

#include <utlist.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_become_idle = PTHREAD_COND_INITIALIZER;
static struct file_job *jobs; /* the first is being performed */

static void *run(UNUSED void *argument)
{
    pthread_mutex_lock(&mutex);
    while (jobs) {
        struct file_job *job = jobs;
        pthread_mutex_unlock(&mutex);
        job->perform(job);
        pthread_mutex_lock(&mutex);
        DL_DELETE(jobs, job);
        progress_post(library_progress, &job->completion);
    }
    pthread_cond_broadcast(&has_become_idle);
    pthread_mutex_unlock(&mutex);
    return NULL;
}

bool file_thread_add(struct file_job *job)
{
    pthread_mutex_lock(&mutex);
    bool has_thread = jobs || thread_start("exeunt-file", run, NULL) == 0;
    if (has_thread)
        DL_APPEND(jobs, job);
    pthread_mutex_unlock(&mutex);
    return has_thread;
}

void file_thread_await_idle(void)
{
    pthread_mutex_lock(&mutex);
    while (jobs)
        pthread_cond_wait(&has_become_idle, &mutex);
    pthread_mutex_unlock(&mutex);
}
