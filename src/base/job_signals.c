#include "base/job_signals.h"

#include "base/memory.h"
#include "base/signal_abbreviation.h"

#include <stdlib.h>
#include <string.h>

bool job_signal_terminates(int signal)
{
    return signal == SIGINT || signal == SIGTERM || signal == SIGQUIT || signal == SIGHUP;
}

bool job_signal_is_forwarded(int signal)
{
    switch (signal) {
    case SIGUSR1:
    case SIGUSR2:
    case SIGXCPU:
    case SIGURG:
    case SIGALRM:
    case SIGVTALRM:
    case SIGPROF:
    case SIGABRT:
    case SIGIO:
    case SIGPWR:
    case SIGSTKFLT:
        return true;
    default:
        /* valgrind keeps SIGRTMAX for itself. */
        return job_signal_terminates(signal) || (signal >= SIGRTMIN && signal < SIGRTMAX);
    }
}

/* 0 if there is no such signal. */
static int find_signal(const char *word)
{
    char *end = NULL;
    long number = strtol(word, &end, 10);
    if (end != word)
        return !*end && number > 0 && number < NSIG ? (int)number : 0;
    if (strncasecmp(word, "SIG", strlen("SIG")) == 0)
        word += strlen("SIG");
    for (int signal = 1; signal <= SIGSYS; signal++)
        if (strcasecmp(word, signal_abbreviation(signal)) == 0)
            return signal;
    return 0;
}

bool job_signals_parse(const char *text, sigset_t *signals)
{
    sigset_t found;
    sigemptyset(&found);
    char *copy = memory_copy_string(text);
    bool is_valid = true;
    for (char *rest = text[0] ? copy : NULL; rest && is_valid;) {
        int signal = find_signal(strsep(&rest, ","));
        is_valid = job_signal_is_forwarded(signal);
        if (is_valid)
            sigaddset(&found, signal);
    }
    free(copy);
    if (is_valid)
        *signals = found;
    return is_valid;
}
