/* The hosts that a job may use, as users list them, and the placing of ranks on them. A list starts zeroed,
 * and owns its memory. Functions that can fail return NULL, or a line that says why, which the caller frees.
 */
#pragma once

#include "launcher/common/plan.h"

enum {
    HOST_LIMIT = 65536,
    VIRTUAL_HOST_LIMIT = 1024, /* each has an agent on this machine */
};

struct host_entry {
    char *name;
    unsigned slots;
    unsigned used; /* by live ranks */
};

struct host_list {
    struct host_entry *entries;
    unsigned count;
    struct host_name *names; /* an index of the entries */
};

/* "a,b:4". A repeated host gains slots. */
char *hosts_add_list(struct host_list *hosts, const char *list);
/* Lines of "host", "host:4" or "host slots=4". */
char *hosts_add_file(struct host_list *hosts, const char *path);
/* Whatever its name is. */
void hosts_add_this_machine(struct host_list *hosts, unsigned slots);
/* Those of the Slurm allocation that this process is in. */
char *hosts_add_allocation(struct host_list *hosts);
/* The index of the host, or -1. */
int hosts_find(const struct host_list *hosts, const char *name);
uint64_t hosts_count_slots(const struct host_list *hosts);
bool hosts_is_this_machine(const char *name);
void hosts_clear(struct host_list *hosts);

struct mapping {
    unsigned per_host; /* 0: fill each host's slots */
};

/* Gives each rank of the plan a host, and counts it as used. Hosts with no slots are passed over; when all
 * slots are taken, ranks go round again. */
char *hosts_place(struct host_list *hosts, const struct plan *plan, struct mapping mapping,
                  uint32_t *placement);
