#include "launcher/agent/kept_memory.h"

#include "base/memory.h"

#include <sys/mman.h>
#include <uthash.h>

struct kept_memory {
    uint32_t key;
    int descriptor;
    UT_hash_handle hh;
};

static struct kept_memory *table;

int kept_memory_open(uint32_t key)
{
    struct kept_memory *memory;
    HASH_FIND(hh, table, &key, sizeof key, memory);
    if (memory)
        return memory->descriptor;
    int descriptor = memfd_create("exeunt-checkpoint", MFD_CLOEXEC);
    if (descriptor < 0)
        return -1;
    memory = memory_allocate(sizeof *memory);
    *memory = (struct kept_memory){.key = key, .descriptor = descriptor};
    HASH_ADD(hh, table, key, sizeof key, memory);
    return descriptor;
}
