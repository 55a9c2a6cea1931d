/* Patterns for the names of output files and for the prefix of a line, such as "out.%r". mpiexec(1) lists
 * the fields. Any thread may call these. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define OUTPUT_PATTERN_FIELDS "%r, %R, %g, %j, %p, %h, %t, %T or %%"

struct output_source {
    uint32_t rank;
    uint32_t world_size;
    unsigned world_number; /* 0 for the first */
    uint32_t host_index;
    const char *host_name;
    int64_t job_age;
};

bool output_pattern_is_valid(const char *pattern);
/* The pattern must be valid. The caller frees the result. */
char *output_pattern_expand(const char *pattern, const struct output_source *source);
/* A pattern that stands for this very text. The caller frees it. */
char *output_pattern_quote(const char *text);
