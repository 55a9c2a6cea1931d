#include "core/inject/place_trace.h"

#include "base/compiler.h"
#include "base/duration.h"
#include "base/program_symbols.h"
#include "base/tracepoint.h"
#include "core/environment/environment.h"
#include "core/pmi/launch_info.h"
#include "core/runtime/error_detail.h"

#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PATH_VARIABLE "EXEUNT_PLACE_TRACE"
/* MPI_Wtime jumps so far at each call. What then changes in the job's output is a timing. */
#define JUMP_VARIABLE "EXEUNT_PLACE_TRACE_WTIME_JUMP"

enum { MAX_PLACES = 5000, MAX_FRAMES = 16 };

static int trace_file = -1;
static int io_statistics = -1;
static char program_path[PATH_MAX];
static char target[80]; /* this process, as a fault names it */
static int64_t wtime_jump;
static _Atomic uint64_t place_count;

struct code_address {
    uintptr_t address; /* in memory; once the file is found, from the file's first mapping */
    const char *file;
};

static int find_file(struct dl_phdr_info *object, UNUSED size_t size, void *argument)
{
    struct code_address *code = argument;
    uintptr_t first_mapping = 0;
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        if (segment->p_type != PT_LOAD)
            continue;
        uintptr_t start = object->dlpi_addr + segment->p_vaddr;
        if (!first_mapping)
            first_mapping = start - segment->p_offset;
        if (code->address >= start && code->address < start + segment->p_memsz) {
            code->address -= first_mapping;
            code->file = object->dlpi_name[0] ? object->dlpi_name : program_path;
            return true;
        }
    }
    return false;
}

static struct code_address find_call_site(void)
{
    void *frames[MAX_FRAMES];
    int count = backtrace(frames, MAX_FRAMES);
    bool has_seen_library = false; /* a sanitizer's backtrace comes before it */
    for (int i = 0; i < count; i++) {
        /* A return address may belong to the line after the call. */
        struct code_address code = {.address = (uintptr_t)frames[i] - 1};
        if (!dl_iterate_phdr(find_file, &code))
            continue;
        if (is_part_of_mpi_library(code.file))
            has_seen_library = true;
        else if (has_seen_library)
            return code;
    }
    return (struct code_address){.file = ""};
}

/* How many system calls of this process have written, those of the trace too. 0 if Linux does not count. */
static uint64_t count_writes(void)
{
    char text[256];
    ssize_t length = pread(io_statistics, text, sizeof text - 1, 0);
    text[length > 0 ? length : 0] = '\0';
    const char *field = strstr(text, "syscw:");
    return field ? strtoull(field + strlen("syscw:"), NULL, 10) : 0;
}

static void append_line(enum place_kind kind, const char *name, uint64_t occurrence)
{
    bool has_site = kind == PLACE_CALL || kind == PLACE_PROGRAM_POINT;
    struct code_address site = has_site ? find_call_site() : (struct code_address){.file = ""};
    char line[PATH_MAX + 256];
    int length = snprintf(line, sizeof line, "%c\t%s\t%s\t%" PRIu64 "\t%" PRIu64 "\t%#" PRIxPTR "\t%s", kind,
                          target, name, occurrence, count_writes(), site.address, site.file);
    /* A line ends with its zero byte, which no path can hold. */
    if (length > 0 && (size_t)length < sizeof line && write(trace_file, line, (size_t)length + 1) < 0)
        place_count = MAX_PLACES + 1;
}

void place_trace_add(enum place_kind kind, const char *name, uint64_t occurrence)
{
    if (trace_file < 0)
        return;
    if (wtime_jump && kind == PLACE_CALL && strcmp(name, "MPI_Wtime") == 0)
        environment_advance_wtime(wtime_jump);
    int saved_errno = errno;
    uint64_t earlier_count = place_count++;
    if (earlier_count <= MAX_PLACES)
        append_line(earlier_count < MAX_PLACES ? kind : PLACE_LIMIT, name, occurrence);
    errno = saved_errno;
}

static void on_wildcard(void)
{
    place_trace_add(PLACE_WILDCARD, "", 0);
}

bool place_trace_is_on(void)
{
    return trace_file >= 0;
}

static void append_to_target(const char *key, uint32_t value)
{
    size_t used = strlen(target);
    if (value)
        snprintf(target + used, sizeof target - used, " %s=%u", key, value);
}

static void name_target(struct lineage lineage)
{
    snprintf(target, sizeof target, "rank=%u", lineage.rank);
    append_to_target("spawn", lineage.spawn);
    append_to_target("replacement", lineage.generation);
    append_to_target("attempt", launch_info->restart_count);
}

int place_trace_prepare(void)
{
    const char *path = getenv(PATH_VARIABLE);
    struct lineage lineage;
    if (!path || !launch_info_find_lineage(&lineage))
        return MPI_SUCCESS;
    const char *jump = getenv(JUMP_VARIABLE);
    if (jump && !duration_parse(jump, &wtime_jump))
        return error_detail(MPI_ERR_OTHER, JUMP_VARIABLE " is '%.60s', which is no time", jump);
    trace_file = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (trace_file < 0)
        return error_detail(MPI_ERR_OTHER, "cannot append to %s, which " PATH_VARIABLE " names: %s", path,
                            strerror(errno));
    io_statistics = open("/proc/self/io", O_RDONLY | O_CLOEXEC);
    if (readlink("/proc/self/exe", program_path, sizeof program_path - 1) < 0)
        program_path[0] = '\0';
    name_target(lineage);
    trace_wildcard_hook = on_wildcard;
    return MPI_SUCCESS;
}
