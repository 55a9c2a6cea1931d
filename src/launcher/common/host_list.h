/* The hosts that a job may use, as users list them. A list starts zeroed,
 * and owns its memory. Functions that can fail return NULL, or a line that says why, which the caller frees.
 */
#pragma once

#include "launcher/common/binding_policy.h"
#include "launcher/common/launch_plan.h"

enum {
    HOST_LIMIT = 65536,
    ADDED_HOST_LIMIT = 1024,   /* by spawns, while the job runs */
    VIRTUAL_HOST_LIMIT = 1024, /* each has an agent on this machine */
};

struct host_entry {
    char *name;
    char *ifhn; /* the name or address by which other hosts are to reach its ranks, or NULL */
    unsigned slots;
    unsigned max_slots;   /* 0 if the host file gives none */
    unsigned spare_slots; /* the slots of a spare, which has no others until it takes over from a lost host */
    unsigned used;        /* by live ranks */
    bool is_remote;       /* its agent is not forked on this machine */
    bool is_in_tree;      /* its agent is a node of the tree of agents */
    struct host_capacity capacity; /* zeros until its agent is ready */
};

struct host_list {
    struct host_entry *entries;
    unsigned count;
    unsigned room;           /* for entries, before they move */
    unsigned mention_count;  /* with repetitions */
    struct host_name *names; /* an index of the entries */
};

/* "a,b:4,n[01-16]". A repeated host gains slots. */
char *host_list_add_names(struct host_list *hosts, const char *list);
/* Lines such as "host", "host:4" or "n[01-16] slots=4". */
char *host_list_add_file(struct host_list *hosts, const char *path);
/* Whatever its name is. */
void host_list_add_this_machine(struct host_list *hosts, unsigned slots);
/* After it, so many more hosts can be added without moving the entries. */
void host_list_reserve(struct host_list *hosts, unsigned more);
/* The index of the host, or -1. */
int host_list_find(const struct host_list *hosts, const char *name);
uint64_t host_list_count_slots(const struct host_list *hosts);
/* The first that has more ranks than its max_slots, or NULL. */
const struct host_entry *host_list_find_overfull(const struct host_list *hosts);
bool host_is_this_machine(const char *name);
void host_list_clear(struct host_list *hosts);
