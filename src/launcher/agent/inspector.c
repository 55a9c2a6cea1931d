#include "launcher/agent/inspector.h"

#include "base/memory.h"
#include "base/procfs.h"
#include "launcher/agent/process_image.h"
#include "launcher/agent/source_location.h"
#include "launcher/agent/thread_pause.h"
#include "launcher/common/byte_buffer.h"
#include "launcher/common/text.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_SHOWN_FRAMES = 32, MAX_SHOWN_STACKS = 8, MAX_LINE_BYTES = 400 };

struct code_location {
    const struct object_file *file; /* NULL if the address is in none */
    uint64_t offset;
};

/* The threads of a process that have the same stack, as those of an OpenMP team often do. */
struct shared_stack {
    struct byte_buffer lines;
    unsigned thread_count;
    bool has_main_thread;
};

/* Takes over the text. */
static void add_line(struct byte_buffer *lines, enum report_line_kind kind, char *text)
{
    text_make_printable(text);
    byte_buffer_append(lines, &(char){(char)kind}, 1);
    byte_buffer_append(lines, text, strnlen(text, MAX_LINE_BYTES));
    byte_buffer_append(lines, "\n", 1);
    free(text);
}

static struct code_location locate(struct process_image *image, uint64_t address)
{
    struct code_location location = {0};
    location.file = process_image_find_file(image, address, &location.offset);
    return location;
}

static bool is_in_mpi_library(struct code_location location)
{
    return location.file && (text_after(location.file->name, "libmpi_abi.") ||
                             text_after(location.file->name, "libmpifort_abi") ||
                             text_after(location.file->name, "libexeunt_mpich."));
}

static void add_call_site(struct byte_buffer *lines, struct process_image *image,
                          const struct inspection_request *request)
{
    bool has_seen_library = false;
    for (size_t i = 0; i < request->return_address_count && i < REPORT_MAX_RETURN_ADDRESSES; i++) {
        /* A return address may belong to the line after the call. */
        struct code_location location = locate(image, request->return_addresses[i] - 1);
        if (is_in_mpi_library(location)) {
            has_seen_library = true;
        } else if (has_seen_library) {
            add_line(lines, REPORT_LINE_CALL_SITE,
                     text_format("called from %s", source_location_describe(location.file, location.offset)));
            return;
        }
    }
}

/* Whether a wait spins, yields or sleeps just now means nothing to the user, and would keep equal ranks
 * apart. So a stack begins at the MPI library, unless that has called back into the program. */
static size_t find_first_shown_frame(const struct code_location *frames, size_t count)
{
    for (size_t i = 0; i < count && !(frames[i].file && frames[i].file->is_program); i++)
        if (is_in_mpi_library(frames[i]))
            return i;
    return 0;
}

static void add_frames(struct byte_buffer *lines, struct process_image *image, const struct call_stack *stack)
{
    struct code_location frames[CALL_STACK_MAX_FRAMES];
    for (size_t i = 0; i < stack->count; i++)
        frames[i] = locate(image, stack->addresses[i]);
    int shown = 0;
    for (size_t i = find_first_shown_frame(frames, stack->count); i < stack->count; i++) {
        bool is_library = is_in_mpi_library(frames[i]);
        if (is_library && i + 1 < stack->count && is_in_mpi_library(frames[i + 1]))
            continue;
        if (shown == MAX_SHOWN_FRAMES) {
            add_line(lines, REPORT_LINE_STACK, text_format("and more frames"));
            return;
        }
        /* The entry point may have left the stack by a tail call, so the outermost name could mislead. */
        const char *text =
            is_library ? "the MPI library" : source_location_describe(frames[i].file, frames[i].offset);
        add_line(lines, REPORT_LINE_STACK, text_format("#%d %s", shown++, text));
        if (text_after(text, "main ") || text_after(text, "start_thread "))
            return;
    }
    if (!stack->is_complete)
        add_line(lines, REPORT_LINE_STACK, text_format("(outer frames may be missing)"));
}

/* Returns 0 or an errno value. */
static int trace_thread(struct byte_buffer *lines, struct process_image *image, pid_t pid, pid_t thread)
{
    struct thread_pause pause;
    int error = thread_pause_begin(&pause, pid, thread);
    if (error)
        return error;
    struct call_stack stack;
    error = process_image_unwind(image, thread, &pause.registers, &stack);
    thread_pause_end(&pause);
    if (!error)
        add_frames(lines, image, &stack);
    return error;
}

/* They are of no interest, and the service thread must never miss a heartbeat. */
static bool is_library_thread(pid_t pid, pid_t thread)
{
    char name[32];
    procfs_read_thread_file(pid, thread, "comm", name, sizeof name);
    return thread != pid && (!strcmp(name, "exeunt-service\n") || !strcmp(name, "exeunt-progress\n"));
}

/* Takes over the lines. Returns false if there is no room for another stack. */
static bool note_stack(struct shared_stack *stacks, struct byte_buffer *lines, bool is_main_thread)
{
    for (struct shared_stack *stack = stacks; stack < stacks + MAX_SHOWN_STACKS; stack++) {
        if (!stack->thread_count) {
            *stack =
                (struct shared_stack){.lines = *lines, .thread_count = 1, .has_main_thread = is_main_thread};
            return true;
        }
        if (stack->lines.length == lines->length && !memcmp(stack->lines.data, lines->data, lines->length)) {
            stack->thread_count++;
            byte_buffer_clear(lines);
            return true;
        }
    }
    byte_buffer_clear(lines);
    return false;
}

static char *name_threads(const struct shared_stack *stack)
{
    if (stack->thread_count > 1)
        return text_format("%u threads:", stack->thread_count);
    return text_format("%s thread:", stack->has_main_thread ? "main" : "another");
}

/* Returns 0, or the errno value for a thread that cannot be traced. */
static int add_stacks(struct byte_buffer *lines, struct process_image *image, pid_t pid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/task", (int)pid);
    DIR *threads = opendir(path);
    if (!threads)
        return errno;
    struct shared_stack stacks[MAX_SHOWN_STACKS] = {0};
    unsigned left_out = 0;
    int failure = 0;
    for (const struct dirent *entry = readdir(threads); entry; entry = readdir(threads)) {
        pid_t thread = atoi(entry->d_name);
        if (thread <= 0 || is_library_thread(pid, thread))
            continue;
        struct byte_buffer frames = {0};
        int error = trace_thread(&frames, image, pid, thread);
        if (!error && !note_stack(stacks, &frames, thread == pid))
            left_out++;
        if (error && error != ESRCH) /* a thread may exit at any time */
            failure = error;
    }
    closedir(threads);
    bool has_only_main_thread =
        stacks[0].has_main_thread && stacks[0].thread_count == 1 && !stacks[1].thread_count;
    for (struct shared_stack *stack = stacks; stack < stacks + MAX_SHOWN_STACKS && stack->thread_count;
         stack++) {
        if (!has_only_main_thread)
            add_line(lines, REPORT_LINE_STACK, name_threads(stack));
        byte_buffer_append(lines, stack->lines.data, stack->lines.length);
        byte_buffer_clear(&stack->lines);
    }
    if (left_out)
        add_line(lines, REPORT_LINE_STACK, text_format("and %u more threads", left_out));
    return failure;
}

static void add_refusal(struct byte_buffer *lines, pid_t pid, int error)
{
    const char *reason = strerror(error);
    if (procfs_status_field(pid, "TracerPid:"))
        reason = "a debugger is attached to it";
    else if (error == EPERM || error == EACCES)
        reason = "the system does not permit it (see ptrace(2))";
    else if (error == ENOSYS)
        reason = "stacks are read only on x86-64";
    add_line(lines, REPORT_LINE_REMARK, text_format("cannot be traced: %s", reason));
}

char *inspector_describe(pid_t pid, const struct inspection_request *request)
{
    if (!pid)
        return text_format("%chas just exited\n", REPORT_LINE_REMARK);
    struct byte_buffer lines = {0};
    if (procfs_thread_state(pid, pid) == 'T')
        add_line(&lines, REPORT_LINE_REMARK, text_format("is stopped by a signal"));
    struct process_image *image;
    int error = process_image_open(pid, &image);
    if (!error) {
        add_call_site(&lines, image, request);
        if (request->wants_stacks)
            error = add_stacks(&lines, image, pid);
        process_image_close(image);
    }
    if (error)
        add_refusal(&lines, pid, error);
    byte_buffer_append(&lines, "\n", 1);
    int length = lines.length < INSPECTOR_MAX_ANSWER_BYTES ? (int)lines.length : INSPECTOR_MAX_ANSWER_BYTES;
    char *text = text_format("%.*s", length, lines.data);
    byte_buffer_clear(&lines);
    return text;
}
