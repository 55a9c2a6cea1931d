/* Collective writes. Small interleaved pieces are aggregated (aggregation.h), and others are written by their
 * own rank. Either way an error of one rank becomes that of all. A write is a series of steps, so that the
 * blocking and the nonblocking form share them. The bytes are contiguous in memory. Call with the global lock
 * held, except where a function says otherwise. */
#pragma once

#include "core/coll/blocking_or_request.h"
#include "core/io/file.h"

/* Collective. Takes all the steps. */
int collective_write(struct file *file, MPI_Offset position, const char *bytes, MPI_Offset length);

struct write_steps;

/* The caller takes the steps, and then destroys them. The view must not change meanwhile. */
struct write_steps *write_steps_create(struct file *file, MPI_Offset position, const char *bytes,
                                       MPI_Offset length);
void write_steps_destroy(struct write_steps *steps);

enum write_step_kind { WRITE_STEP_COLLECTIVE, WRITE_STEP_LOCAL, WRITE_STEP_NONE };
enum write_step_kind write_steps_next_kind(const struct write_steps *steps);
/* Returns the explained error of the collective, which is on the file's communicator. */
int write_steps_take_collective(struct write_steps *steps, const struct coll_form *form);
/* From any thread, without the global lock. */
void write_steps_take_local(struct write_steps *steps);
/* After a step of either kind has ended. `error` is that of a collective, explained. */
void write_steps_advance(struct write_steps *steps, int error);

/* Whether every rank is known to be taking the steps. Until then this rank's bytes are not touched. */
bool write_steps_have_begun(const struct write_steps *steps);
/* Before that: the rank goes on with no data. */
void write_steps_drop_data(struct write_steps *steps);

/* After the last step: the explained error, and the errno value that comes closest to it, or 0. */
int write_steps_explain(const struct write_steps *steps);
int write_steps_error_number(const struct write_steps *steps);
