/* Nonblocking collective writes that aggregate their pieces, and their requests. Those of one file take their
 * steps (collective_write.h) one write after another, from any poll and on the file thread.
 *
 * Such a write cannot end before every rank has started it. A local call that depends on it must not wait for
 * that, so it withdraws this rank's data: the file thread writes them piece by piece, and the rank goes on
 * with none. So does a rank whose first step fails. Call with the global lock held. */
#pragma once

#include "core/engine/transfer.h"
#include "core/io/independent_io.h"

/* Whether a nonblocking collective write is to be of this kind. All ranks have the same answer. */
static inline bool background_collective_suits(const struct file *file)
{
    return file->any_view_has_holes && file->any_asks_for_aggregation && !file->is_atomic &&
           file->comm->size > 1;
}

/* Collective. The arguments are those of background_access_start. */
struct request *background_collective_start(struct file *file, const struct independent_access *access,
                                            char *converted, struct buffer buffer, MPI_Count bytes);
/* The same at a rank that has no data and wants no request. */
void background_collective_skip(struct file *file);

/* Before a local call that depends on these positions of the view. Afterwards the data that earlier calls
 * gave for them are in the file, or are with background_access.h. */
void background_collective_precede(struct file *file, MPI_Offset start, MPI_Offset end);
/* After that, if the call writes. Returns an error if a write of these positions was interrupted, and its
 * request has not yet said so: an aggregator may still put the older data there. */
int background_collective_check_write(const struct file *file, MPI_Offset start, MPI_Offset end);
/* Before a collective call. Blocks until none of the file's accesses is under way, of this kind or another.
 */
void background_collective_await(struct file *file);
/* After that, for a file that is destroyed. Its requests stay valid. */
void background_collective_detach(struct file *file);

/* For a process that will take no more steps: writes its own data, and returns when no nonblocking access of
 * any kind touches a buffer or a file.
 */
void background_collective_finish_alone(void);
