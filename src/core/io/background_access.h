/* Nonblocking reads and writes that the file thread performs, and their requests. A process's accesses to a
 * file take effect in the order of their calls, since any other first waits for these. Call with the global
 * lock held. */
#pragma once

#include "core/engine/transfer.h"
#include "core/io/independent_io.h"

/* Whether a nonblocking access of this many bytes is better left to the file thread than made at once. */
bool background_access_suits(const struct file *file, bool writes, MPI_Offset length);

/* Starts it. `access->bytes` is in the user's buffer, or else is `converted`, which the request takes over. A
 * read unpacks that into `buffer`. `bytes` is what the status of a write counts. */
struct request *background_access_start(struct file *file, const struct independent_access *access,
                                        char *converted, struct buffer buffer, MPI_Count bytes);

/* Blocks until none of the file's is under way. */
void background_access_await(struct file *file);
/* After that, for a file that is destroyed. Its requests stay valid. */
void background_access_detach(struct file *file);
