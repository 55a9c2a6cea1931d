/* What uthash lacks. The caller owns the table, and keeps other threads away from it. */
#pragma once

#include <stdlib.h>
#include <uthash.h>

/* Empties a table whose entries have their handle in `hh`, and calls `destroy` for each, oldest first. */
#define HASH_DESTROY_ALL(table, destroy)               \
    do {                                               \
        __typeof__(table) entry_ = (table);            \
        HASH_CLEAR(hh, table);                         \
        while (entry_) {                               \
            __typeof__(table) next_ = entry_->hh.next; \
            destroy(entry_);                           \
            entry_ = next_;                            \
        }                                              \
    } while (0)
