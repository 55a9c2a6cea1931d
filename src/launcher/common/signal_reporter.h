/* A process that does nothing but report the signals that it gets. mpiexec puts one where it needs to know
 * what Slurm delivers there. The reports are lines of text, since they may pass through srun. */
#pragma once

#include "launcher/common/libev_helpers.h"

#include <stdbool.h>

#define SIGNAL_REPORTER_OPTION "--report-signals"
#define SIGNAL_REPORTER_NAME "exeunt-signals"

/* The process's main. It exits at the end of its standard input. */
_Noreturn void signal_reporter_run(void);

/* The other end of its standard input and output. The caller owns it, and sets the two functions. Only the
 * main thread may use it. */
struct signal_reporter {
    void (*on_signal)(int signal);
    /* Answers signal_reporter_flush, and also runs when the reporter has gone. It may be NULL. */
    void (*on_flushed)(void);
    ev_io reader;
    int number; /* the digits of the line so far */
};

/* Takes the socket. */
void signal_reporter_watch(struct signal_reporter *reporter, int socket);
/* Asks for on_flushed, once every signal that the reporter has got by now is reported. False if it has gone.
 */
bool signal_reporter_flush(struct signal_reporter *reporter);
/* Has the reporter exit. */
void signal_reporter_close(struct signal_reporter *reporter);
