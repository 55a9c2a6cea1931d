#include "launcher/front/console_output.h"

#include "base/memory.h"
#include "base/resource_limit.h"
#include "base/settings.h"
#include "launcher/common/output_pattern.h"
#include "launcher/common/text.h"
#include "launcher/front/line_merger.h"
#include "launcher/options/stdio_options.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

/* Stands for a writer that is no rank. The ids of real worlds are odd. */
enum { NO_RANKS_WORLD = 2 };

struct named_file {
    struct line_merger merger;
    UT_hash_handle hh; /* by path */
};

static struct line_merger console[] = {[STDOUT_FILENO] = {.file.descriptor = STDOUT_FILENO},
                                       [STDERR_FILENO] = {.file.descriptor = STDERR_FILENO}};
static struct named_file *files;
static bool has_lost_output;
static void (*on_closed)(void);

static void on_write_error(const struct output_file *file, int error)
{
    if (error == EPIPE) {
        on_closed();
    } else if (!has_lost_output) {
        has_lost_output = true;
        console_print("cannot write the job's output%s%s: %s", file->path ? " to " : "",
                      file->path ? file->path : "", limit_explain(error, LIMIT_FILE_SIZE, 0).text);
    }
}

void console_open(void (*closed)(void))
{
    on_closed = closed;
    for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; stream++)
        console[stream].is_terminal = isatty(stream);
    output_writer_start(on_write_error);
}

static char *expand_for(const struct rank *rank, const char *pattern)
{
    return output_pattern_expand(pattern, &(struct output_source){.rank = (uint32_t)rank->id.rank,
                                                                  .world_size = rank->world->size,
                                                                  .world_number = rank->world->number,
                                                                  .host_index = rank->host->index,
                                                                  .host_name = rank->host->entry->name,
                                                                  .job_age = clock_now() - front.epoch});
}

static char *prefix_of(const struct rank *rank)
{
    const char *tag = rank->world->number ? "[%g.%r] " : "[%r] ";
    char *pattern = text_format("%s%s%s", stdio_options.has_timestamps ? "[%T] " : "",
                                settings.tag_output ? tag : "", stdio_options.prefix_pattern);
    char *prefix = expand_for(rank, pattern);
    free(pattern);
    return prefix;
}

static struct line_merger *file_of(const struct rank *rank, const char *pattern)
{
    char *path = expand_for(rank, pattern);
    struct named_file *file = NULL;
    HASH_FIND_STR(files, path, file);
    if (file) {
        free(path);
        return &file->merger;
    }
    file = memory_zeroed(1, sizeof *file);
    file->merger.file = (struct output_file){.path = path, .descriptor = -1};
    HASH_ADD_KEYPTR(hh, files, path, strlen(path), file);
    return &file->merger;
}

void console_forward(struct agent_handle *agent, const struct rank *rank, int stream, const char *bytes,
                     size_t count)
{
    char *prefix = rank ? prefix_of(rank) : memory_copy_string("");
    struct output_piece piece = {.writer = rank ? rank->id : (struct process_id){.world = NO_RANKS_WORLD},
                                 .prefix = prefix,
                                 .bytes = bytes,
                                 .count = count,
                                 .agent = agent};
    const struct output_redirection *redirection = &stdio_options.redirections[stream];
    struct line_merger *destination = &console[stream];
    if (rank && redirection->path_pattern) {
        struct line_merger *file = file_of(rank, redirection->path_pattern);
        if (redirection->is_copy)
            line_merger_add(file, &piece);
        else
            destination = file;
    }
    piece.credit = (int)count;
    line_merger_add(destination, &piece);
    free(prefix);
}

void console_print(const char *format, ...)
{
    char line[MAX_PRINTED_LINE_BYTES] = "mpiexec: ";
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line + strlen(line), sizeof line - strlen(line) - 1, format, arguments);
    va_end(arguments);
    text_make_printable(line);
    size_t length = strlen(line);
    line[length] = '\n';
    line_merger_flush(&console[STDERR_FILENO]);
    console_forward(NULL, NULL, STDERR_FILENO, line, length + 1);
}

void console_drain(void (*drained)(void))
{
    for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; stream++)
        line_merger_flush(&console[stream]);
    for (struct named_file *file = files; file; file = file->hh.next)
        line_merger_flush(&file->merger);
    output_writer_drain(drained);
}

bool console_has_lost_output(void)
{
    return has_lost_output;
}
