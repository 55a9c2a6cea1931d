/* The folder of --checkpoint-dir. Each checkpoint is a folder in it, with a file for each rank's part;
 * docs/checkpoints.md has the names. Nothing else in it is read or removed. Errors are explained. After
 * folder_choose, any thread may call. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* At start-up, since a program may change its working directory. */
void folder_choose(void);
bool folder_is_used(void);
/* With its parents, unless it exists. */
int folder_create(void);

struct folder_path {
    char text[PATH_MAX + 128]; /* so one that is too long is refused by the system, not cut */
};
const char *folder_root(void);
struct folder_path folder_checkpoint_path(uint64_t id);
struct folder_path folder_part_path(uint64_t id, uint32_t rank, uint32_t rank_count);
/* What a part's file has after that name until it is complete. */
#define FOLDER_UNFINISHED_SUFFIX ".tmp"

struct folder_listing {
    uint64_t *ids; /* newest first; the caller frees it */
    size_t count;
};
int folder_list(struct folder_listing *listing);

/* What the names of a checkpoint's files show. */
struct folder_contents {
    uint32_t rank_count; /* 0 if it has no part */
    uint32_t part_count;
    bool is_marked_damaged;
};
int folder_count_parts(uint64_t id, struct folder_contents *contents);
static inline bool folder_has_every_part(struct folder_contents contents)
{
    return contents.rank_count > 0 && contents.part_count == contents.rank_count;
}

/* Each does what it can, and has no error. */

/* Notes that a restore has found it damaged, so that no sound one is removed in its favour. */
void folder_mark_damaged(uint64_t id);
void folder_remove_checkpoint(uint64_t id);

/* Explains the errno value of an `action` such as "read". */
int folder_explain(int number, const char *action, const char *path);
