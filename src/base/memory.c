#include "base/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void *checked(void *memory)
{
    if (memory)
        return memory;
    dprintf(STDERR_FILENO, "exeunt: process %d is out of memory\n", (int)getpid());
    _exit(1);
}

void *memory_allocate(size_t bytes)
{
    return checked(malloc(bytes ? bytes : 1));
}

void *memory_zeroed(size_t count, size_t size)
{
    return checked(calloc(count ? count : 1, size ? size : 1));
}

void *memory_resize(void *memory, size_t count, size_t size)
{
    return checked(reallocarray(memory, count ? count : 1, size ? size : 1));
}

void *memory_copy(const void *source, size_t bytes)
{
    void *copy = memory_allocate(bytes);
    return bytes ? memcpy(copy, source, bytes) : copy;
}

char *memory_copy_string(const char *text)
{
    return checked(strdup(text));
}
