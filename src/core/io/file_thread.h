/* The thread that performs nonblocking reads and writes while the application computes. It exists only while
 * it has jobs, takes them in order, and never takes the global lock. Callers own their jobs. */
#pragma once

#include "core/progress/progress.h"

struct file_job {
    void (*perform)(struct file_job *job); /* on the file thread */
    struct work_item completion;           /* posted afterwards */
    struct file_job *prev, *next;
};

/* Call with the global lock held. False if there can be no thread, and the job is then not taken. */
bool file_thread_add(struct file_job *job);
/* Blocks until every job has been performed. It needs no poll, and any thread may call it. */
void file_thread_await_idle(void);
