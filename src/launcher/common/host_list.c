#include "launcher/common/host_list.h"

#include "base/agent_link.h"
#include "base/hash_table.h"
#include "base/memory.h"
#include "launcher/common/host_range.h"
#include "launcher/common/host_spec.h"
#include "launcher/common/text.h"
#include "launcher/common/text_file.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <uthash.h>

/* Ranges could otherwise make a small file take hours. A file without them cannot reach this. */
enum { MENTION_LIMIT = 1 << 22 };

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
           strcmp(name, "127.0.0.1") == 0 || strcmp(name, "::1") == 0;
}

void host_list_reserve(struct host_list *hosts, unsigned more)
{
    hosts->room = hosts->count + more;
    hosts->entries = memory_resize(hosts->entries, hosts->room, sizeof *hosts->entries);
}

static void append_host(struct host_list *hosts, const char *name, unsigned slots)
{
    if (hosts->count >= hosts->room)
        host_list_reserve(hosts, hosts->count + 1);
    unsigned index = hosts->count++;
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

struct addition {
    struct host_list *hosts;
    struct host_spec spec;
};

static char *update_host(struct host_entry *host, const struct host_spec *spec)
{
    /* More than a world can use makes no difference, and could overflow. */
    if (host->slots <= WORLD_SIZE_LIMIT)
        host->slots += spec->slots;
    if (host->max_slots <= WORLD_SIZE_LIMIT)
        host->max_slots += spec->max_slots;
    if (spec->interface && host->ifhn && strcasecmp(host->ifhn, spec->interface) != 0)
        return text_format("%s has ifhn=%s already, and a host has only one", host->name, host->ifhn);
    if (spec->interface && !host->ifhn)
        host->ifhn = memory_copy_string(spec->interface);
    return NULL;
}

static char *add_host(const char *name, void *context)
{
    const struct addition *addition = context;
    struct host_list *hosts = addition->hosts;
    bool is_valid = isalnum((unsigned char)name[0]) || text_after(name, "::");
    for (const char *at = name; *at; at++)
        is_valid &= isalnum((unsigned char)*at) || strchr("-_.@:", *at);
    if (!is_valid)
        return text_format("'%.80s' is not a host name", name);
    if (++hosts->mention_count > MENTION_LIMIT)
        return text_format("hosts are named more than %d times, which is the limit", MENTION_LIMIT);
    int index = host_list_find(hosts, name);
    if (index >= 0)
        return update_host(&hosts->entries[index], &addition->spec);
    if (hosts->count == HOST_LIMIT)
        return text_format("there are more than %d hosts, which is the limit", HOST_LIMIT);
    append_host(hosts, name, 0);
    return update_host(&hosts->entries[hosts->count - 1], &addition->spec);
}

/* Changes the text. */
static char *add_entry(struct host_list *hosts, char *text)
{
    struct addition addition = {.hosts = hosts};
    char *problem = host_spec_parse(text, &addition.spec);
    if (problem || !addition.spec.names)
        return problem;
    return host_range_expand(addition.spec.names, add_host, &addition);
}

char *host_list_add_names(struct host_list *hosts, const char *list)
{
    char *copy = memory_copy_string(list), *rest = copy, *problem = NULL;
    text_replace_no_break_spaces(copy);
    while (rest && !problem)
        problem = add_entry(hosts, host_range_next_item(&rest));
    free(copy);
    return problem || hosts->count ? problem : text_format("no host is named");
}

static char *add_line(char *line, void *hosts)
{
    line[strcspn(line, "#")] = '\0';
    return add_entry(hosts, line);
}

char *host_list_add_file(struct host_list *hosts, const char *path)
{
    char *problem = text_file_read(path, "host file", add_line, hosts);
    return problem || hosts->count ? problem : text_format("%s names no host", path);
}

uint64_t host_list_count_slots(const struct host_list *hosts)
{
    uint64_t slots = 0;
    for (unsigned i = 0; i < hosts->count; i++)
        slots += hosts->entries[i].slots;
    return slots;
}

const struct host_entry *host_list_find_overfull(const struct host_list *hosts)
{
    for (const struct host_entry *host = hosts->entries; host < hosts->entries + hosts->count; host++)
        if (host->max_slots && host->used > host->max_slots)
            return host;
    return NULL;
}

void host_list_clear(struct host_list *hosts)
{
    for (unsigned i = 0; i < hosts->count; i++) {
        free(hosts->entries[i].name);
        free(hosts->entries[i].ifhn);
    }
    free(hosts->entries);
    HASH_DESTROY_ALL(hosts->names, free);
    *hosts = (struct host_list){0};
}
