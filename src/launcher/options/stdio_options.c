#include "launcher/options/stdio_options.h"

#include "base/memory.h"
#include "base/termination.h"
#include "launcher/common/fatal_error.h"
#include "launcher/common/output_pattern.h"
#include "launcher/common/stdio_setup.h"
#include "launcher/common/text.h"

#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

struct stdio_options stdio_options = {.prefix_pattern = ""};
static bool has_error_pattern;

void stdio_option_input(struct option_use *use)
{
    unsigned rank = 0;
    if (strcasecmp(use->value, "all") == 0)
        stdio_options.input_rank = INPUT_TO_ALL;
    else if (strcasecmp(use->value, "none") == 0)
        stdio_options.input_rank = INPUT_TO_NONE;
    else if (strcmp(use->value, "0") == 0 || text_to_count(use->value, WORLD_SIZE_LIMIT, &rank))
        stdio_options.input_rank = rank;
    else
        option_bad_value(use, "a rank, all or none");
}

void stdio_option_timestamps(UNUSED struct option_use *use)
{
    stdio_options.has_timestamps = true;
}

static const char *checked_pattern(const struct option_use *use)
{
    if (!use->value[0] || !output_pattern_is_valid(use->value))
        option_bad_value(use, "a text whose fields are " OUTPUT_PATTERN_FIELDS);
    return use->value;
}

void stdio_option_prefix(struct option_use *use)
{
    stdio_options.prefix_pattern = checked_pattern(use);
}

void stdio_option_merge(UNUSED struct option_use *use)
{
    stdio_options.merges_error_into_output = true;
}

void stdio_option_output_file(struct option_use *use)
{
    stdio_options.redirections[STDOUT_FILENO] = (struct output_redirection){checked_pattern(use), false};
}

void stdio_option_error_file(struct option_use *use)
{
    has_error_pattern = true;
    stdio_options.redirections[STDERR_FILENO] = (struct output_redirection){checked_pattern(use), false};
}

/* The value is a path, and then Open MPI's qualifiers, each after a colon. */
static void redirect_each_rank(const struct option_use *use, bool is_folder)
{
    char *path = output_pattern_quote(use->value), *rest = path;
    bool is_copy = true, names_world = true;
    strsep(&rest, ":");
    while (rest) {
        const char *qualifier = strsep(&rest, ":,");
        if (strcasecmp(qualifier, "nocopy") == 0)
            is_copy = false;
        else if (strcasecmp(qualifier, "nojobid") == 0)
            names_world = false;
        else if (strcasecmp(qualifier, "copy") != 0)
            option_bad_value(use, "a path, and perhaps :nocopy or :nojobid");
    }
    if (!path[0])
        option_bad_value(use, "a path");
    for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; stream++) {
        const char *name = stream == STDOUT_FILENO ? "out" : "err";
        char *pattern = is_folder ? text_format("%s%s/rank.%%R/std%s", path, names_world ? "/%j" : "", name)
                                  : text_format("%s%s.%%R.%s", path, names_world ? ".%j" : "", name);
        stdio_options.redirections[stream] = (struct output_redirection){pattern, is_copy};
    }
    free(path);
}

void stdio_option_output_folder(struct option_use *use)
{
    redirect_each_rank(use, true);
}

void stdio_option_output_list(struct option_use *use)
{
    char *copy = memory_copy_string(use->value);
    for (char *rest = copy; rest;) {
        char *path = strsep(&rest, ",");
        const char *word = strsep(&path, "=");
        bool is_folder = !strcasecmp(word, "dir") || !strcasecmp(word, "directory");
        bool is_file = !strcasecmp(word, "file") || !strcasecmp(word, "filename");
        if (path && (is_folder || is_file))
            redirect_each_rank(&(struct option_use){.name = use->name, .value = path}, is_folder);
        else if (!path && (!strcasecmp(word, "tag") || !strcasecmp(word, "rank")))
            option_set_setting("tag-output", "yes", use->name);
        else if (!path && !strcasecmp(word, "timestamp"))
            stdio_option_timestamps(use);
        else if (!path && (!strcasecmp(word, "merge") || !strcasecmp(word, "merge-stderr-to-stdout")))
            stdio_option_merge(use);
        else
            option_bad_value(use, "tag, timestamp, merge, dir=FOLDER or file=FILE, between commas");
    }
    free(copy);
}

/* Tries the name of rank 0's file, so that a job does not run for hours with nowhere to write. The writer
 * makes the folders that are missing. */
static void check_writable(const char *pattern, const struct command_line *options)
{
    char *path = output_pattern_expand(
        pattern, &(struct output_source){.world_size = (uint32_t)launch_plan_size(&options->plan),
                                         .host_name = options->hosts.entries[0].name});
    struct stat status;
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        startup_error(STATUS_USAGE, "cannot write the job's output to %s: %s", path, strerror(EISDIR));
    char *copy = memory_copy_string(path);
    for (char *nearest = copy; access(nearest, W_OK) != 0; nearest = dirname(nearest))
        if (errno != ENOENT)
            startup_error(STATUS_USAGE, "cannot write the job's output to %s: %m", path);
    free(copy);
    free(path);
}

void stdio_options_finish(const struct command_line *options)
{
    uint32_t size = (uint32_t)launch_plan_size(&options->plan), rank = stdio_options.input_rank;
    if (rank != INPUT_TO_ALL && rank != INPUT_TO_NONE && rank >= size)
        startup_error(STATUS_USAGE, "--stdin names rank %u, but the ranks are 0 to %u", rank, size - 1);
    if (stdio_options.merges_error_into_output && has_error_pattern)
        option_warn("-errfile-pattern has no effect, since the errors are merged into the output");
    for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; stream++)
        if (stdio_options.redirections[stream].path_pattern)
            check_writable(stdio_options.redirections[stream].path_pattern, options);
}
