/* One rank's part of a checkpoint, as it lies in memory and in a file: a header, an entry for each buffer,
 * and the packed buffers. docs/checkpoints.md has the format. The caller owns the memory. Errors are
 * explained. Call with the global lock held. */
#pragma once

#include <mpix_checkpoint.h>
#include <stdbool.h>
#include <stdint.h>

#define PART_MAGIC "EXEUNTCP"
enum { PART_VERSION = 1 };

struct part_entry {
    char name[MPIX_MAX_CHECKPOINT_NAME];
    uint64_t offset; /* from the start of the part */
    uint64_t bytes;
};

struct part {
    /* These three stay the same in every version. */
    char magic[8];
    uint64_t bytes; /* of the whole part */
    uint32_t version;

    uint32_t rank;
    uint32_t rank_count;
    uint32_t entry_count;
    uint64_t id;
    struct part_entry entries[];
};

/* How long a part of the protected buffers is. */
uint64_t part_bytes_needed(void);
void part_pack(struct part *part, uint64_t id, int rank, int rank_count);

/* Whether every entry has a name and lies within the part. The rest need that. */
bool part_is_well_formed(const struct part *part);
bool part_has_same_buffers(const struct part *part, const struct part *other);
/* An error if the part has no such buffer. */
int part_find(const struct part *part, const char *name, const struct part_entry **entry);
/* An error unless the protected buffers have just the names and the sizes of the part's. */
int part_check_fit(const struct part *part);
/* Only after that check. */
void part_unpack(const struct part *part);
