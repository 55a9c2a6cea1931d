#include "base/memory.h"

#include "base/fatal.h"
#include "base/resource_limit.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
    MIN_RESERVE = 8 * 1024 * 1024,
    RESERVE_PER_MEMBER = 4 * 1024,
    /* A rank keeps nothing for a member that it does not talk to, and strict overcommit counts the reserve.
     */
    MAX_RESERVED_MEMBERS = 4096,
    RESERVE_STEP = 256 * 1024, /* a multiple of every page size */
};

/* glibc's malloc takes a block up to this size from the thread's cache. Its calloc locks the heap. */
enum { MAX_CACHED_BYTES = 1024 };

/* One mapping that is never touched. It takes no physical memory, but counts against each limit that makes
 * malloc fail, so unmapping its end lets malloc succeed again. */
static struct {
    pthread_mutex_t mutex;
    char *start;
    size_t bytes;
    size_t wanted;
    atomic_bool is_short;
} reserve = {.mutex = PTHREAD_MUTEX_INITIALIZER, .wanted = MIN_RESERVE, .is_short = true};

static bool grow_reserve(size_t bytes)
{
    void *start = reserve.bytes
                      ? mremap(reserve.start, reserve.bytes, bytes, MREMAP_MAYMOVE)
                      : mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED)
        return false;
    reserve.start = start;
    reserve.bytes = bytes;
    return true;
}

static COLD void fill_reserve(void)
{
    int errno_before = errno;
    pthread_mutex_lock(&reserve.mutex);
    /* If not all of it can be had, it takes what there is. */
    if (reserve.bytes < reserve.wanted && !grow_reserve(reserve.wanted))
        while (reserve.bytes < reserve.wanted && grow_reserve(reserve.bytes + RESERVE_STEP))
            continue;
    reserve.is_short = reserve.bytes < reserve.wanted;
    pthread_mutex_unlock(&reserve.mutex);
    errno = errno_before;
}

void memory_reserve_for(size_t members)
{
    if (members > MAX_RESERVED_MEMBERS)
        members = MAX_RESERVED_MEMBERS;
    size_t wanted = MIN_RESERVE + members * RESERVE_PER_MEMBER / RESERVE_STEP * RESERVE_STEP;
    pthread_mutex_lock(&reserve.mutex);
    bool grows = wanted > reserve.wanted;
    if (grows)
        reserve.wanted = wanted;
    pthread_mutex_unlock(&reserve.mutex);
    if (grows)
        fill_reserve();
}

bool memory_draw_on_reserve(void)
{
    int errno_before = errno;
    pthread_mutex_lock(&reserve.mutex);
    bool has_some = reserve.bytes > 0;
    if (has_some) {
        reserve.bytes -= RESERVE_STEP;
        munmap(reserve.start + reserve.bytes, RESERVE_STEP);
        reserve.is_short = true;
    }
    pthread_mutex_unlock(&reserve.mutex);
    errno = errno_before;
    return has_some;
}

/* The application may have freed memory since the reserve was drawn on, and may run out again. */
static void refill_reserve_if_short(void)
{
    if (unlikely(atomic_load_explicit(&reserve.is_short, memory_order_relaxed)))
        fill_reserve();
}

/* Returns if the allocation is worth another try. */
static COLD void make_room_for(size_t bytes)
{
    if (!memory_draw_on_reserve())
        fatal_exit("cannot allocate %zu bytes: %s", bytes, limit_explain(ENOMEM, LIMIT_MEMORY, bytes).text);
}

/* At least 1, since malloc may answer a request for nothing with NULL. */
static size_t bytes_of(size_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes))
        return PTRDIFF_MAX;
    return bytes ? bytes : 1;
}

/* Were it inlined, the compiler might turn malloc and memset back into calloc. */
__attribute__((noinline)) void *memory_allocate(size_t bytes)
{
    refill_reserve_if_short();
    void *memory;
    while (!(memory = malloc(bytes_of(1, bytes))))
        make_room_for(bytes);
    return memory;
}

void *memory_zeroed(size_t count, size_t size)
{
    size_t bytes = bytes_of(count, size);
    if (bytes <= MAX_CACHED_BYTES)
        return memset(memory_allocate(bytes), 0, bytes);
    refill_reserve_if_short();
    void *memory;
    while (!(memory = calloc(1, bytes)))
        make_room_for(bytes);
    return memory;
}

void *memory_resize(void *memory, size_t count, size_t size)
{
    size_t bytes = bytes_of(count, size);
    if (!memory)
        return memory_allocate(bytes);
    refill_reserve_if_short();
    void *resized;
    while (!(resized = realloc(memory, bytes)))
        make_room_for(bytes);
    return resized;
}

void *memory_copy(const void *source, size_t bytes)
{
    void *copy = memory_allocate(bytes);
    return bytes ? memcpy(copy, source, bytes) : copy;
}

char *memory_copy_string(const char *text)
{
    return memory_copy(text, strlen(text) + 1);
}
