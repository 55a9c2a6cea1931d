/* A schedule as a file of JSON, which docs/determinism.md describes. Only the front end's main thread calls
 * these, with the turn. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* Gives the run the file's delays and checks. A file that is not valid is a startup_error. */
void schedule_file_load(const char *path);
/* When the job has ended: tells the user if it has not ended as the loaded run did. */
void schedule_file_compare_end(void);
/* Closes the file. False, with errno set, if it cannot be written. */
bool schedule_file_write(FILE *file);
