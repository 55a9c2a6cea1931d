/* The resources that the clean-up journal can hold: how each is told from a later one of the same name or id,
 * and how it is removed. Callers own all memory. Any thread may call these. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum resource_kind { RESOURCE_PATH = 1, RESOURCE_SEGMENT, RESOURCE_SEMAPHORES, RESOURCE_QUEUE };

/* A hash of what stays the same throughout one resource's life. */
struct fingerprint {
    uint8_t bytes[16];
};

enum { RESOURCE_PATH_BYTES = 4096 };

/* Stored in the journal as it is. */
struct resource {
    uint32_t kind;
    int32_t id; /* of a System V object */
    struct fingerprint fingerprint;
    char path[RESOURCE_PATH_BYTES]; /* absolute, and free of symbolic links but for its last part; or a
                                       description */
};

/* Each describes a resource that exists. Returns 0 or an errno value. */
int resource_from_path(const char *path, struct resource *resource);
int resource_from_sysv(enum resource_kind kind, int id, struct resource *resource);

/* The resources that must not be removed, because live jobs have registered them too. */
struct live_resources {
    struct fingerprint *fingerprints;
    size_t count;
};

/* Removes it, a folder with all it holds on the same file system. Returns 0, ENOENT if it is gone or another
 * has taken its place, EBUSY if some of it is spared, or another errno value. */
int resource_remove(const struct resource *resource, const struct live_resources *spared);
