/* What a world is to run: its applications, from the command line or from LINK_SPAWN. A plan starts zeroed
 * and owns its memory. One thread uses each. */
#pragma once

#include "launcher/common/bytes.h"

#include <stdint.h>

enum { WORLD_SIZE_LIMIT = 1 << 18 };

struct application {
    struct strings command;     /* the program and its arguments */
    struct strings environment; /* NAME=VALUE */
    unsigned count;             /* 0 until it is known */
    char *folder;               /* NULL for mpiexec's own */
    char *search_path;          /* searched before PATH, or NULL */
    char *hosts;                /* names between commas, or NULL for any */
};

struct plan {
    struct application *applications;
    size_t count;
};

/* The result is valid until the next call. */
struct application *plan_add(struct plan *plan);
uint64_t plan_size(const struct plan *plan);
bool plan_has_folders(const struct plan *plan);
void plan_clear(struct plan *plan);

/* The form is that of LINK_SPAWN's payload. Clear the plan also when decoding fails. */
void plan_encode(const struct plan *plan, struct bytes *words);
bool plan_decode(struct plan *plan, const char *words, size_t bytes);
