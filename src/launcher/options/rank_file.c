#include "launcher/options/rank_file.h"

#include "base/memory.h"
#include "base/termination.h"
#include "launcher/common/cpu_list.h"
#include "launcher/common/fatal_error.h"
#include "launcher/common/text.h"
#include "launcher/common/text_file.h"
#include "launcher/options/option.h"

#include <stdlib.h>
#include <string.h>

/* Stands for the job's nth host, as in "+n0". */
#define RELATIVE_PREFIX "+n"

struct rank_line {
    char *host; /* NULL if the file has no line for the rank */
    char *cpus;
};

static const char *file_path;
static struct rank_line *lines; /* by rank */
static unsigned line_count;

static bool read_index(const char *text, unsigned limit, unsigned *index)
{
    size_t length = strlen(text);
    unsigned long number = strtoul(text, NULL, 10);
    *index = (unsigned)number;
    return length && strspn(text, "0123456789") == length && number < limit;
}

static char *add_rank(unsigned rank, const char *host, const char *cpus)
{
    if (rank >= WORLD_SIZE_LIMIT)
        return text_format("a job has at most %d ranks", WORLD_SIZE_LIMIT);
    if (lines[rank].host)
        return text_format("rank %u has a line already", rank);
    if (cpus && !cpu_list_is_valid(cpus))
        return text_format("'%.40s' is not a list of CPUs, such as 0-2,5 or 1:0-2", cpus);
    lines[rank] = (struct rank_line){memory_copy_string(host), memory_copy_string(cpus ? cpus : "")};
    if (rank >= line_count)
        line_count = rank + 1;
    return NULL;
}

/* Returns how many words the line has, or one more than `room`. */
static size_t split_line(char *line, const char **words, size_t room)
{
    line[strcspn(line, "#")] = '\0';
    size_t count = 0;
    for (const char *word; count <= room && (word = strtok_r(NULL, TEXT_FILE_BLANKS "=", &line)); count++)
        if (count < room)
            words[count] = word;
    return count;
}

static char *read_rank_line(char *line, UNUSED void *context)
{
    enum { KEYWORD, RANK, HOST, SLOT_KEYWORD, CPUS, WORD_COUNT };
    const char *words[WORD_COUNT] = {0};
    size_t count = split_line(line, words, WORD_COUNT);
    if (!count)
        return NULL;
    bool ends_well = count == WORD_COUNT ? strcasecmp(words[SLOT_KEYWORD], "slot") == 0 ||
                                               strcasecmp(words[SLOT_KEYWORD], "slots") == 0
                                         : count == HOST + 1;
    unsigned rank = 0;
    if (!ends_well || strcasecmp(words[KEYWORD], "rank") != 0 || !read_index(words[RANK], UINT32_MAX, &rank))
        return text_format("expected rank N=HOST slot=CPUS");
    return add_rank(rank, words[HOST], words[CPUS]);
}

static char *read_sequential_line(char *line, UNUSED void *context)
{
    const char *words[2] = {0};
    size_t count = split_line(line, words, array_length(words));
    if (count > array_length(words))
        return text_format("expected a host, and perhaps its CPUs");
    return count ? add_rank(line_count, words[0], words[1]) : NULL;
}

void rank_file_read(const char *path, bool is_sequential)
{
    file_path = path;
    lines = memory_zeroed(WORLD_SIZE_LIMIT, sizeof *lines);
    option_fail_if(
        text_file_read(path, "rank file", is_sequential ? read_sequential_line : read_rank_line, NULL));
    if (!line_count)
        startup_error(STATUS_USAGE, "%s names no rank", path);
    for (unsigned rank = 0; rank < line_count; rank++)
        if (!lines[rank].host)
            startup_error(STATUS_USAGE, "%s has no line for rank %u", path, rank);
}

void rank_file_add_hosts(struct host_list *hosts)
{
    for (unsigned rank = 0; rank < line_count; rank++) {
        const char *name = lines[rank].host;
        char *problem = text_after(name, RELATIVE_PREFIX) ? NULL : host_list_add_names(hosts, name);
        if (problem)
            startup_error(STATUS_USAGE, "%s, rank %u: %s", file_path, rank, problem);
    }
}

static uint32_t find_host(const struct host_list *hosts, unsigned rank)
{
    const char *name = lines[rank].host;
    const char *position = text_after(name, RELATIVE_PREFIX);
    unsigned index = (unsigned)host_list_find(hosts, name);
    bool is_found = position ? read_index(position, hosts->count, &index) : index < hosts->count;
    if (!is_found || !hosts->entries[index].slots)
        startup_error(STATUS_USAGE,
                      "%s puts rank %u on %.80s, which is not among the hosts for the job's ranks", file_path,
                      rank, name);
    return index;
}

void rank_file_assign(const struct host_list *hosts, struct rank_mapping *mapping)
{
    if (!line_count)
        return;
    struct rank_assignment *assignments = memory_zeroed(line_count, sizeof *assignments);
    for (unsigned rank = 0; rank < line_count; rank++) {
        assignments[rank] = (struct rank_assignment){find_host(hosts, rank), lines[rank].cpus};
        if (lines[rank].cpus[0])
            mapping->binding.has_rank_lists = true;
    }
    mapping->assignments = assignments;
    mapping->assignment_count = line_count;
}
