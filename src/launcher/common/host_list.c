#include "launcher/common/host_list.h"

#include "base/agent_link.h"
#include "base/memory.h"
#include "base/resource_limit.h"
#include "launcher/common/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <uthash.h>

#define BLANKS " \t\r\n\v\f"
#define NO_BREAK_SPACE "\xc2\xa0"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
enum { FILE_BYTES_LIMIT = 8 << 20 };

struct host_name {
    unsigned index;
    UT_hash_handle hh;
    char key[]; /* in lower case */
};

static bool make_key(const char *name, char key[LINK_HOST_BYTES])
{
    size_t length = strnlen(name, LINK_HOST_BYTES);
    if (length == LINK_HOST_BYTES)
        return false;
    for (size_t i = 0; i <= length; i++)
        key[i] = (char)tolower((unsigned char)name[i]);
    return true;
}

static struct host_name *find_name(const struct host_list *hosts, const char *name)
{
    char key[LINK_HOST_BYTES] = "";
    struct host_name *found = NULL;
    if (make_key(name, key))
        HASH_FIND_STR(hosts->names, key, found);
    return found;
}

static void set_name(struct host_list *hosts, const char *name, unsigned index)
{
    struct host_name *entry = find_name(hosts, name);
    if (!entry) {
        entry = memory_zeroed(1, sizeof *entry + strlen(name) + 1);
        make_key(name, entry->key);
        HASH_ADD_STR(hosts->names, key, entry);
    }
    entry->index = index;
}

int host_list_find(const struct host_list *hosts, const char *name)
{
    const struct host_name *found = find_name(hosts, name);
    return found ? (int)found->index : -1;
}

bool host_is_this_machine(const char *name)
{
    char own[LINK_HOST_BYTES] = "";
    gethostname(own, sizeof own - 1);
    bool is_full_name = strcasecmp(name, own) == 0;
    own[strcspn(own, ".")] = '\0';
    return is_full_name || strcasecmp(name, own) == 0 || strcasecmp(name, "localhost") == 0 ||
           strcmp(name, "127.0.0.1") == 0;
}

static void append_host(struct host_list *hosts, const char *name, unsigned slots)
{
    unsigned index = hosts->count++;
    bool is_power_of_two = (index & (index - 1)) == 0;
    if (is_power_of_two)
        hosts->entries = memory_resize(hosts->entries, 2 * (size_t)index + 1, sizeof *hosts->entries);
    hosts->entries[index] = (struct host_entry){.name = memory_copy_string(name), .slots = slots};
    set_name(hosts, name, index);
    if (host_is_this_machine(name))
        set_name(hosts, "localhost", index);
}

void host_list_add_this_machine(struct host_list *hosts, unsigned slots)
{
    char name[LINK_HOST_BYTES] = "";
    gethostname(name, sizeof name - 1);
    append_host(hosts, name, slots);
}

static char *add_host(struct host_list *hosts, const char *name, unsigned slots)
{
    bool is_valid = isalnum((unsigned char)name[0]) && strlen(name) < LINK_HOST_BYTES;
    for (const char *at = name; *at; at++)
        is_valid &= isalnum((unsigned char)*at) || strchr("-_.@", *at);
    if (!is_valid)
        return text_format("'%.80s' is not a host name", name);
    int index = host_list_find(hosts, name);
    if (index >= 0) {
        /* More than a world can use makes no difference, and could overflow. */
        if (hosts->entries[index].slots <= WORLD_SIZE_LIMIT)
            hosts->entries[index].slots += slots;
        return NULL;
    }
    if (hosts->count == HOST_LIMIT)
        return text_format("there are more than %d hosts, which is the limit", HOST_LIMIT);
    append_host(hosts, name, slots);
    return NULL;
}

static char *read_count(const char *text, unsigned *count)
{
    return text && text_to_count(text, WORLD_SIZE_LIMIT, count)
               ? NULL
               : text_format("'%.40s' is not a number of slots", text ? text : "");
}

/* Changes the text. */
static char *add_entry(struct host_list *hosts, char *text)
{
    char *rest = NULL, *problem = NULL;
    for (char *space = text; (space = strstr(space, NO_BREAK_SPACE));)
        memset(space, ' ', strlen(NO_BREAK_SPACE));
    bool has_colon = text[strcspn(text, ":=")] == ':';
    const char *name = strtok_r(text, BLANKS ":", &rest);
    unsigned slots = 0;
    unsigned max_slots = 1; /* stands in for `slots` where only it is given */
    if (!name)
        return NULL;
    if (has_colon)
        problem = read_count(strtok_r(NULL, BLANKS, &rest), &slots);
    for (const char *key; !problem && (key = strtok_r(NULL, BLANKS "=", &rest));) {
        bool is_max_slots = strcasecmp(key, "max_slots") == 0 || strcasecmp(key, "max-slots") == 0;
        if (is_max_slots || strcasecmp(key, "slots") == 0 || strcasecmp(key, "cpu") == 0 ||
            strcasecmp(key, "count") == 0)
            problem = read_count(strtok_r(NULL, BLANKS "=", &rest), is_max_slots ? &max_slots : &slots);
        else
            problem = text_format("'%.40s' is not understood; write HOST, HOST:N or HOST slots=N", key);
    }
    return problem ? problem : add_host(hosts, name, slots ? slots : max_slots);
}

char *host_list_add_names(struct host_list *hosts, const char *list)
{
    char *copy = memory_copy_string(list), *rest = copy, *problem = NULL;
    while (rest && !problem)
        problem = add_entry(hosts, strsep(&rest, ","));
    free(copy);
    return problem || hosts->count ? problem : text_format("no host is named");
}

/* A line ends with LF, CR, both, or the end of the text. */
static char *start_of_next_line(char *end)
{
    if (text_after(end, "\r\n"))
        return end + 2;
    return *end ? end + 1 : end;
}

static char *add_lines(struct host_list *hosts, char *text, const char *path)
{
    for (unsigned number = 1; *text; number++) {
        char *line = text_after(text, BYTE_ORDER_MARK) ? text + strlen(BYTE_ORDER_MARK) : text;
        char *end = text + strcspn(text, "\r\n");
        text = start_of_next_line(end);
        *end = '\0';
        line[strcspn(line, "#")] = '\0';
        char *problem = add_entry(hosts, line);
        if (!problem)
            continue;
        char *located = text_format("%s, line %u: %s", path, number, problem);
        free(problem);
        return located;
    }
    return hosts->count ? NULL : text_format("%s names no host", path);
}

static char *add_stream(struct host_list *hosts, FILE *file, const char *path)
{
    char *text = memory_allocate(FILE_BYTES_LIMIT + 1), *problem = NULL;
    size_t length = fread(text, 1, FILE_BYTES_LIMIT + 1, file);
    if (ferror(file))
        problem = text_format("cannot read %s: %s", path, strerror(errno));
    else if (length > FILE_BYTES_LIMIT)
        problem = text_format("%s is larger than %d MiB, which is the limit", path, FILE_BYTES_LIMIT >> 20);
    else if (memchr(text, '\0', length))
        problem = text_format("%s is not plain text; save it as ASCII or UTF-8", path);
    if (!problem) {
        text[length] = '\0';
        problem = add_lines(hosts, text, path);
    }
    free(text);
    return problem;
}

char *host_list_add_file(struct host_list *hosts, const char *path)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return text_format("cannot open the host file %s: %s", path,
                           limit_explain(errno, LIMIT_DESCRIPTOR, 0).text);
    char *problem = add_stream(hosts, file, path);
    fclose(file);
    return problem;
}

char *host_list_add_slurm_allocation(struct host_list *hosts)
{
    /* scontrol reads SLURM_JOB_NODELIST itself. */
    FILE *names = popen("scontrol show hostnames", "re"); // NOLINT(cert-env33-c): the command is a constant
    if (!names)
        return text_format("cannot run scontrol: %s", limit_explain(errno, LIMIT_TASK, 0).text);
    char *problem = add_stream(hosts, names, "the output of scontrol");
    pclose(names);
    /* Such as "4(x2),3". */
    char *rest = getenv("SLURM_TASKS_PER_NODE");
    for (unsigned host = 0; rest && isdigit((unsigned char)*rest); rest += strspn(rest, "),")) {
        unsigned slots = (unsigned)strtoul(rest, &rest, 10);
        long repeats = 1;
        if (text_after(rest, "(x"))
            repeats = strtol(rest + strlen("(x"), &rest, 10);
        for (; repeats > 0 && host < hosts->count; repeats--)
            hosts->entries[host++].slots = slots ? slots : 1;
    }
    return problem;
}

uint64_t host_list_count_slots(const struct host_list *hosts)
{
    uint64_t slots = 0;
    for (unsigned i = 0; i < hosts->count; i++)
        slots += hosts->entries[i].slots;
    return slots;
}

void host_list_clear(struct host_list *hosts)
{
    for (unsigned i = 0; i < hosts->count; i++)
        free(hosts->entries[i].name);
    free(hosts->entries);
    struct host_name *name = hosts->names;
    HASH_CLEAR(hh, hosts->names);
    while (name) {
        struct host_name *next = name->hh.next;
        free(name);
        name = next;
    }
    *hosts = (struct host_list){0};
}
