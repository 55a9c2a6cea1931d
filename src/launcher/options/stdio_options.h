/* The options for the ranks' standard streams, and their handlers. */
#pragma once

#include "launcher/options/option.h"

#include <unistd.h>

struct output_redirection {
    const char *path_pattern; /* as in output_pattern.h; NULL for mpiexec's own stream */
    bool is_copy;             /* mpiexec's own stream gets the output too */
};

struct stdio_options {
    uint32_t input_rank; /* of the first world, or INPUT_TO_ALL or INPUT_TO_NONE */
    struct output_redirection redirections[STDERR_FILENO + 1];
    const char *prefix_pattern;
    bool has_timestamps;
    bool merges_error_into_output;
};
extern struct stdio_options stdio_options;

void stdio_option_input(struct option_use *use);
void stdio_option_timestamps(struct option_use *use);
void stdio_option_prefix(struct option_use *use);
void stdio_option_merge(struct option_use *use);
void stdio_option_output_file(struct option_use *use);
void stdio_option_error_file(struct option_use *use);
void stdio_option_output_folder(struct option_use *use);
/* Open MPI 5's --output, a list of the above. */
void stdio_option_output_list(struct option_use *use);
/* Once the size of the world is known. */
void stdio_options_finish(const struct command_line *options);
