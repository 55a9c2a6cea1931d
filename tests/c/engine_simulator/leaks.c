/* Counts the heap blocks of this program's own code, by the linker's --wrap. The allocator's statistics would
 * not do, since they count the blocks in its caches as used. */
#include "simulation.h"

// NOLINTBEGIN(*reserved-identifier,cert-dcl*): the linker chooses these names
void *__real_malloc(size_t bytes);
void *__real_calloc(size_t count, size_t bytes);
void *__real_realloc(void *block, size_t bytes);
void __real_free(void *block);
void *__wrap_malloc(size_t bytes);
void *__wrap_calloc(size_t count, size_t bytes);
void *__wrap_realloc(void *block, size_t bytes);
void __wrap_free(void *block);

/* The compiler assumes that malloc changes none of the program's variables. */
static volatile long blocks;

void *__wrap_malloc(size_t bytes)
{
    blocks++;
    return __real_malloc(bytes);
}

void *__wrap_calloc(size_t count, size_t bytes)
{
    blocks++;
    return __real_calloc(count, bytes);
}

void *__wrap_realloc(void *block, size_t bytes)
{
    if (!block)
        blocks++;
    return __real_realloc(block, bytes);
}

void __wrap_free(void *block)
{
    if (block)
        blocks--;
    __real_free(block);
}
// NOLINTEND(*reserved-identifier,cert-dcl*)

long allocated_blocks(void)
{
    return blocks;
}
