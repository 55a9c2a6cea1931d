/* The file of one part: the part as it lies in memory, and then its checksum. Errors are explained. */
#pragma once

#include "core/checkpoint/store.h"

/* The error class of a file that is not what was written. Nothing else here has it. */
enum { PART_FILE_DAMAGED = MPI_ERR_FILE };

/* Returns when the file is on the disk under its name. After an error there is none. Any thread may call it.
 */
int part_file_write(const struct part *part);
/* Reads it into a slot of the store, and seals that. Call with the global lock held. */
int part_file_read(uint64_t id, int rank, int rank_count);
