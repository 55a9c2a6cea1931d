/* Names the function and source line of a place in a program or shared library, from its symbols and debug
 * information. Files and answers are kept for good, since the ranks of a host mostly share them. For the
 * inspector, which has one thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct object_file {
    const char *name; /* without its folder */
    bool is_program;
};

/* NULL if it has not been added. */
const struct object_file *source_location_find_file(const char *path);
/* Takes over the descriptor, which is -1 for a file that cannot be read. */
const struct object_file *source_location_add_file(const char *path, int descriptor, bool is_program);

/* "solve at solver.c:12"; without debug information "solve in libsolver.so+0x1a2b". The offset counts from
 * the file's first mapping. The file may be NULL. */
const char *source_location_describe(const struct object_file *file, uint64_t offset);
