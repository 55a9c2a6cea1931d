#include "core/checkpoint/memfd.h"

#include "base/resource_limit.h"
#include "core/runtime/error_detail.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <mpi.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <unistd.h>

/* Linux 6.1 has it. An older one refuses it, and the pages stay small. */
#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25
#endif

#define HUGE_PAGE_BYTES (UINT64_C(2) << 20)

static int explain(int number, enum limit_request request, uint64_t bytes)
{
    return error_detail(MPI_ERR_NO_MEM, "cannot get %" PRIu64 " bytes of memory for a checkpoint: %s", bytes,
                        limit_explain(number, request, bytes).text);
}

/* Beyond this limit, growing would raise SIGXFSZ, which terminates the process. */
static int check_size_limit(uint64_t bytes)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && bytes > limit.rlim_cur)
        return explain(EFBIG, LIMIT_FILE_SIZE, bytes);
    return MPI_SUCCESS;
}

/* A memfd has no limit of its own. For a count that is wrong, it would grow until the kernel kills processes,
 * and the agent would keep the memory even then. */
static int check_host_memory(uint64_t bytes)
{
    struct sysinfo host;
    if (sysinfo(&host) == 0 && bytes / host.mem_unit > (uint64_t)host.totalram + host.totalswap)
        return error_detail(
            MPI_ERR_NO_MEM,
            "a checkpoint needs %" PRIu64 " bytes for one rank, which is more than this host has", bytes);
    return MPI_SUCCESS;
}

uint64_t memfd_size(int descriptor)
{
    struct stat status;
    return fstat(descriptor, &status) == 0 ? (uint64_t)status.st_size : 0;
}

int memfd_allocate(int descriptor, uint64_t offset, uint64_t bytes)
{
    int error = check_size_limit(offset + bytes);
    /* In steps, since a signal undoes a whole call. A long one might never end beside a profiler's timer. */
    for (uint64_t done = 0; done < bytes && !error;) {
        uint64_t step = MIN(bytes - done, HUGE_PAGE_BYTES);
        if (fallocate(descriptor, 0, (off_t)(offset + done), (off_t)step) == 0)
            done += step;
        else if (errno != EINTR)
            error = explain(errno == ENOSPC ? ENOMEM : errno, LIMIT_MEMORY, bytes);
    }
    return error;
}

/* At a multiple of the huge page's size, as is `bytes`. NULL, with errno set, if it fails. */
static char *map_aligned(int descriptor, uint64_t bytes, int flags)
{
    char *room = mmap(NULL, bytes + HUGE_PAGE_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED)
        return NULL;
    uint64_t head = roundup((uintptr_t)room, HUGE_PAGE_BYTES) - (uintptr_t)room;
    char *address = room + head;
    if (mmap(address, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED | flags, descriptor, 0) ==
        MAP_FAILED) {
        munmap(room, bytes + HUGE_PAGE_BYTES);
        return NULL;
    }
    if (head)
        munmap(room, head);
    munmap(address + bytes, HUGE_PAGE_BYTES - head);
    return address;
}

/* Unlike MADV_HUGEPAGE, this needs no setting of the system. The kernel collapses only a range that has some
 * page, and copies those that it has. */
static void try_to_grow_by_huge_pages(int descriptor, uint64_t old_bytes, uint64_t bytes)
{
    uint64_t start = old_bytes - old_bytes % HUGE_PAGE_BYTES;
    uint64_t end = bytes - bytes % HUGE_PAGE_BYTES;
    char *address = start < end ? map_aligned(descriptor, end, 0) : NULL;
    if (!address)
        return;
    for (uint64_t page = start; page < end; page += HUGE_PAGE_BYTES)
        if (fallocate(descriptor, 0, (off_t)(page + HUGE_PAGE_BYTES - 1), 1) == 0)
            madvise(address + page, HUGE_PAGE_BYTES, MADV_COLLAPSE);
    munmap(address, end);
}

static int grow(int descriptor, uint64_t old_bytes, uint64_t bytes)
{
    int error = check_host_memory(bytes);
    if (!error)
        error = check_size_limit(bytes);
    if (error)
        return error;
    try_to_grow_by_huge_pages(descriptor, old_bytes, bytes);
    return memfd_allocate(descriptor, old_bytes, bytes - old_bytes);
}

int memfd_resize(int descriptor, uint64_t bytes)
{
    uint64_t old_bytes = memfd_size(descriptor);
    int error = bytes > old_bytes ? grow(descriptor, old_bytes, bytes) : MPI_SUCCESS;
    bool has_excess = error || bytes < old_bytes;
    if (has_excess && ftruncate(descriptor, error ? 0 : (off_t)bytes) != 0)
        return explain(errno, LIMIT_FILE_SIZE, bytes);
    return error;
}

int memfd_map(int descriptor, uint64_t bytes, struct memfd_mapping *mapping)
{
    if (bytes <= mapping->bytes)
        return MPI_SUCCESS;
    if (mapping->address)
        munmap(mapping->address, mapping->bytes);
    *mapping = (struct memfd_mapping){0};
    uint64_t rounded_bytes = roundup(bytes, HUGE_PAGE_BYTES);
    void *address = map_aligned(descriptor, rounded_bytes, MAP_POPULATE);
    if (!address)
        return explain(errno, LIMIT_MEMORY, bytes);
    madvise(address, rounded_bytes, MADV_DONTDUMP);
    *mapping = (struct memfd_mapping){.address = address, .bytes = rounded_bytes};
    return MPI_SUCCESS;
}
