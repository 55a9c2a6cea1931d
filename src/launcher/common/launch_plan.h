/* What a world is to run: its applications, from the command line or from LINK_SPAWN. A plan starts zeroed
 * and owns its memory. One thread uses each. */
#pragma once

#include "launcher/common/byte_buffer.h"
#include "launcher/common/string_list.h"

#include <stdbool.h>
#include <stdint.h>

enum { WORLD_SIZE_LIMIT = 1 << 22 };

/* One of the programs of a world, which MPI_APPNUM numbers. */
struct app_context {
    struct string_list command;     /* the program and its arguments */
    struct string_list environment; /* NAME=VALUE */
    unsigned count;                 /* 0 until it is known */
    char *folder;                   /* NULL for mpiexec's own */
    char *search_path;              /* searched before PATH, or NULL */
    char *hosts;                    /* names between commas, or NULL for any */
};

struct launch_plan {
    struct app_context *applications;
    size_t count;
};

/* The result is valid until the next call. */
struct app_context *launch_plan_add(struct launch_plan *plan);
/* The same, as a copy of an application of another plan. */
struct app_context *launch_plan_add_copy(struct launch_plan *plan, const struct app_context *application);
/* The index of the application that this rank of the world runs. */
size_t launch_plan_find_application(const struct launch_plan *plan, uint32_t rank);
uint64_t launch_plan_size(const struct launch_plan *plan);
bool launch_plan_has_folders(const struct launch_plan *plan);
void launch_plan_clear(struct launch_plan *plan);

/* The form is that of LINK_SPAWN's payload. Clear the plan also when decoding fails. */
void launch_plan_encode(const struct launch_plan *plan, struct byte_buffer *words);
bool launch_plan_decode(struct launch_plan *plan, const char *words, size_t bytes);
