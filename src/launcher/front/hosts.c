#include "launcher/front/hosts.h"

#include "base/link.h"
#include "base/memory.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define BLANKS " \t\r\n\v\f"
#define NO_BREAK_SPACE "\xc2\xa0"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
enum { FILE_BYTES_LIMIT = 8 << 20 };

int hosts_find(const struct host_list *hosts, const char *name)
{
    for (unsigned i = hosts->count; i-- > 0;)
        if (strcasecmp(hosts->entries[i].name, name) == 0 ||
            (strcasecmp(name, "localhost") == 0 && hosts_is_this_machine(hosts->entries[i].name)))
            return (int)i;
    return -1;
}

bool hosts_is_this_machine(const char *name)
{
    char own[LINK_HOST_BYTES] = "";
    gethostname(own, sizeof own - 1);
    bool is_full_name = strcasecmp(name, own) == 0;
    own[strcspn(own, ".")] = '\0';
    return is_full_name || strcasecmp(name, own) == 0 || strcasecmp(name, "localhost") == 0 ||
           strcmp(name, "127.0.0.1") == 0;
}

static char *add_host(struct host_list *hosts, const char *name, unsigned slots)
{
    bool is_valid = isalnum((unsigned char)name[0]) && strlen(name) < LINK_HOST_BYTES;
    for (const char *at = name; *at; at++)
        is_valid &= isalnum((unsigned char)*at) || strchr("-_.@", *at);
    if (!is_valid)
        return text_format("'%.80s' is not a host name", name);
    int index = hosts_find(hosts, name);
    if (index >= 0) {
        hosts->entries[index].slots += hosts->entries[index].slots < WORLD_SIZE_LIMIT ? slots : 0;
        return NULL;
    }
    if (hosts->count == HOST_LIMIT)
        return text_format("there are more than %d hosts", HOST_LIMIT);
    hosts->entries = memory_resize(hosts->entries, hosts->count + 1, sizeof *hosts->entries);
    hosts->entries[hosts->count++] = (struct host_entry){memory_copy_string(name), slots, 0};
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
    for (char *space; (space = strstr(text, NO_BREAK_SPACE));)
        memset(space, ' ', strlen(NO_BREAK_SPACE));
    bool has_colon = text[strcspn(text, ":=")] == ':';
    const char *name = strtok_r(text, BLANKS ":", &rest);
    unsigned slots = 0, most = 1;
    if (!name)
        return NULL;
    if (has_colon)
        problem = read_count(strtok_r(NULL, BLANKS, &rest), &slots);
    for (const char *key; !problem && (key = strtok_r(NULL, BLANKS "=", &rest));) {
        bool is_most = strcasecmp(key, "max_slots") == 0 || strcasecmp(key, "max-slots") == 0;
        if (is_most || strcasecmp(key, "slots") == 0 || strcasecmp(key, "cpu") == 0 ||
            strcasecmp(key, "count") == 0)
            problem = read_count(strtok_r(NULL, BLANKS "=", &rest), is_most ? &most : &slots);
        else
            problem = text_format("'%.40s' is not understood; write HOST, HOST:N or HOST slots=N", key);
    }
    return problem ? problem : add_host(hosts, name, slots ? slots : most);
}

char *hosts_add_list(struct host_list *hosts, const char *list)
{
    char *copy = memory_copy_string(list), *rest = copy, *problem = NULL;
    while (rest && !problem)
        problem = add_entry(hosts, strsep(&rest, ","));
    free(copy);
    return problem || hosts->count ? problem : text_format("no host is named");
}

static char *add_lines(struct host_list *hosts, char *text, const char *path)
{
    for (unsigned number = 1; *text; number++) {
        char *line = text_after(text, BYTE_ORDER_MARK) ? text + strlen(BYTE_ORDER_MARK) : text;
        char *end = text + strcspn(text, "\r\n");
        text = end + (end[0] == '\r' && end[1] == '\n' ? 2 : end[0] != '\0');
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
    else if (memchr(text, '\0', length))
        problem = text_format("%s is not plain text; save it as ASCII or UTF-8", path);
    else if (length > FILE_BYTES_LIMIT)
        problem = text_format("%s is larger than %d MiB", path, FILE_BYTES_LIMIT >> 20);
    if (!problem) {
        text[length] = '\0';
        problem = add_lines(hosts, text, path);
    }
    free(text);
    return problem;
}

char *hosts_add_file(struct host_list *hosts, const char *path)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return text_format("cannot open the host file %s: %s", path, strerror(errno));
    char *problem = add_stream(hosts, file, path);
    fclose(file);
    return problem;
}

char *hosts_add_allocation(struct host_list *hosts)
{
    /* scontrol reads SLURM_JOB_NODELIST itself. */
    FILE *names = popen("scontrol show hostnames", "re"); // NOLINT(cert-env33-c): the command is a constant
    if (!names)
        return text_format("cannot run scontrol: %s", strerror(errno));
    char *problem = add_stream(hosts, names, "the output of scontrol");
    pclose(names);
    /* Such as "4(x2),3". */
    char *rest = getenv("SLURM_TASKS_PER_NODE");
    for (unsigned host = 0; rest && isdigit((unsigned char)*rest); rest += strspn(rest, "),")) {
        unsigned slots = (unsigned)strtoul(rest, &rest, 10);
        for (long repeats = text_after(rest, "(x") ? strtol(rest + 2, &rest, 10) : 1;
             repeats-- > 0 && host < hosts->count;)
            hosts->entries[host++].slots = slots ? slots : 1;
    }
    return problem;
}

unsigned hosts_count_slots(const struct host_list *hosts)
{
    uint64_t slots = 0;
    for (unsigned i = 0; i < hosts->count; i++)
        slots += hosts->entries[i].slots;
    return slots < WORLD_SIZE_LIMIT ? (unsigned)slots : WORLD_SIZE_LIMIT;
}

void hosts_clear(struct host_list *hosts)
{
    for (unsigned i = 0; i < hosts->count; i++)
        free(hosts->entries[i].name);
    free(hosts->entries);
    *hosts = (struct host_list){0};
}

/* The first of the allowed hosts that has been filled the fewest times. */
static int choose_host(const struct host_list *hosts, const unsigned *allowed, struct mapping mapping)
{
    int best = -1;
    unsigned fewest = UINT32_MAX;
    for (unsigned i = 0; i < hosts->count && fewest; i++) {
        const struct host_entry *host = &hosts->entries[i];
        if (!allowed[i] || !host->slots)
            continue;
        unsigned rounds = host->used / (mapping.per_host ? mapping.per_host : host->slots);
        best = rounds < fewest ? (int)i : best;
        fewest = rounds < fewest ? rounds : fewest;
    }
    return best;
}

static char *find_allowed(const struct host_list *hosts, const char *names, unsigned *allowed)
{
    struct host_list wanted = {0};
    char *problem = names ? hosts_add_list(&wanted, names) : NULL;
    for (unsigned i = 0; i < hosts->count; i++)
        allowed[i] = !names;
    for (unsigned i = 0; i < wanted.count && !problem; i++) {
        int index = hosts_find(hosts, wanted.entries[i].name);
        if (index < 0)
            problem = text_format("%s is not among the job's hosts", wanted.entries[i].name);
        else
            allowed[index] = true;
    }
    hosts_clear(&wanted);
    return problem;
}

char *hosts_place(struct host_list *hosts, const struct plan *plan, struct mapping mapping,
                  uint32_t *placement)
{
    unsigned *allowed = memory_zeroed(hosts->count, sizeof *allowed), placed = 0;
    char *problem = NULL;
    for (size_t i = 0; i < plan->count && !problem; i++) {
        problem = find_allowed(hosts, plan->applications[i].hosts, allowed);
        for (unsigned n = 0; n < plan->applications[i].count && !problem; n++) {
            int host = choose_host(hosts, allowed, mapping);
            if (host < 0)
                problem = text_format("the hosts for %s are lost", plan->applications[i].command.items[0]);
            else
                hosts->entries[placement[placed++] = (uint32_t)host].used++;
        }
    }
    while (problem && placed)
        hosts->entries[placement[--placed]].used--;
    free(allowed);
    return problem;
}
