/* Allocation of the product's own bookkeeping, whose callers need not handle a failure. When memory runs out
 * it is taken from a reserve; when that is used up too, the process terminates (fatal.h). spec/resources.md
 * has the rules.
 *
 * The reserve covers objects of a fixed size and tables with an entry for each member of a communicator.
 * Memory whose size grows with a user's data is taken with malloc instead, and its lack is an MPI error.
 * Release with free. Any thread may call these. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

__attribute__((malloc, returns_nonnull)) void *memory_allocate(size_t bytes);
__attribute__((malloc, returns_nonnull)) void *memory_zeroed(size_t count, size_t size);
__attribute__((returns_nonnull)) void *memory_resize(void *memory, size_t count, size_t size);
__attribute__((returns_nonnull)) void *memory_copy(const void *source, size_t bytes);
__attribute__((returns_nonnull)) char *memory_copy_string(const char *text);

/* Makes the reserve large enough for a communicator with this many members. It never shrinks. */
void memory_reserve_for(size_t members);
/* Gives a part of the reserve to the system, for a caller that will repeat an mmap which failed for lack of
 * memory. False if none is left. It keeps errno. */
bool memory_draw_on_reserve(void);

/* Hash tables are bookkeeping too. Left to itself, uthash exits without a message when malloc fails. */
#undef uthash_malloc
#define uthash_malloc(bytes) memory_allocate(bytes)
