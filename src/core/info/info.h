/* Info objects: ordered pairs of key and value. An info has one owner, which destroys it; whoever keeps a
 * user's hints keeps a copy. Functions that only read accept NULL for MPI_INFO_NULL. Call with the global
 * lock held.
 */
#pragma once

#include "core/runtime/object.h"

#include <mpi.h>

struct info {
    struct object object;
    struct info_pair *table;  /* the pairs by key; NULL while they are few */
    struct info_pair *oldest; /* and in the order in which their keys were first set */
    int count;
    uint64_t appended;
    struct info_pair *cursor; /* where MPI_Info_get_nthkey looked last, or NULL */
    int cursor_index;
};

struct info *info_new(void);
struct info *info_copy(const struct info *info); /* never NULL */
void info_destroy(struct info *info);            /* accepts NULL */
/* For the library's own pairs. Cuts a value that is too long. */
void info_put(struct info *info, const char *key, const char *value);
void info_put_integer(struct info *info, const char *key, long long value);
/* Gives each key of `info` the value that it has in `changes`, if it has one there. Adds no key. */
void info_update(struct info *info, const struct info *changes);

/* Borrows; NULL if the key is not set. */
const char *info_find(const struct info *info, const char *key);
/* Each ignores blanks around the value, and gives `otherwise` if the key is not set or not of that type. */
bool info_find_boolean(const struct info *info, const char *key, bool otherwise);
long long info_find_integer(const struct info *info, const char *key, long long otherwise);

int info_create(struct info **info);

int info_dup(struct info *info, struct info **duplicate);
int info_free(struct info *info);
int info_set(struct info *info, const char *key, const char *value);
int info_delete(struct info *info, const char *key);
int info_get(struct info *info, const char *key, int capacity, char *value, int *found);
int info_get_string(struct info *info, const char *key, int *capacity, char *value, int *found);
int info_get_valuelen(struct info *info, const char *key, int *length, int *found);
int info_get_nkeys(struct info *info, int *count);
int info_get_nthkey(struct info *info, int index, char *key);
