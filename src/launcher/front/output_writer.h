/* The thread that writes the job's output, so that a reader or a file system that stalls cannot keep the job
 * from terminating. Only the main thread may call these, and it runs the callbacks. */
#pragma once

#include "launcher/front/front_state.h"

/* It must last as long as the process. Once a chunk is queued for it, only the writer changes it. */
struct output_file {
    const char *path; /* NULL for a standard stream. The file and its folders are made at the first write */
    int descriptor;   /* -1 while it is not open */
    bool is_created;
};

/* `failed` is called with the errno value of each write of a rank's output that fails. */
void output_writer_start(void (*failed)(const struct output_file *file, int error));
/* Takes the bytes, and returns the credit to the agent once they are written. The agent is NULL for a line of
 * mpiexec's own. */
void output_writer_queue(struct output_file *file, struct byte_buffer bytes, struct agent_handle *agent,
                         int credit);
void output_writer_return_credit(struct agent_handle *agent, int credit);
/* Calls back when all is written. */
void output_writer_drain(void (*drained)(void));
