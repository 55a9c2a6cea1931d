/* Allocation of the product's own bookkeeping, which ends the process with a message when memory runs out.
 * Memory whose size a user chose is taken with malloc instead, and its lack is an MPI error. Release with
 * free. Any thread may call these. */
#pragma once

#include <stddef.h>

__attribute__((malloc, returns_nonnull)) void *memory_allocate(size_t bytes);
__attribute__((malloc, returns_nonnull)) void *memory_zeroed(size_t count, size_t size);
__attribute__((returns_nonnull)) void *memory_resize(void *memory, size_t count, size_t size);
__attribute__((returns_nonnull)) void *memory_copy(const void *source, size_t bytes);
__attribute__((returns_nonnull)) char *memory_copy_string(const char *text);
