/* The library's own threads, which leave all signals to the application's. Any thread may call this. */
#pragma once

#include <pthread.h>
#include <signal.h>

/* Starts a detached thread. Returns 0 or an errno value. */
static inline int thread_start(const char *name, void *(*run)(void *), void *argument)
{
    pthread_t thread;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error)
        return error;
    pthread_setname_np(thread, name);
    return pthread_detach(thread);
}
