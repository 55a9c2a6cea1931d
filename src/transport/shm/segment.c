#include "transport/shm/segment.h"

#include "base/descriptor_limit.h"
#include "transport/resource_shortage.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { POPULATE_WRITE = 23 }; /* MADV_POPULATE_WRITE, of Linux 5.14 */

int shm_segment_create(uint32_t capacity)
{
    size_t bytes = segment_bytes(capacity);
    /* A memfd counts as a file, and ftruncate would raise SIGXFSZ. */
    struct rlimit file_size;
    if (getrlimit(RLIMIT_FSIZE, &file_size) == 0 && bytes > file_size.rlim_cur)
        shortage_exit("create shared memory", EFBIG, LIMIT_FILE_SIZE, bytes);
    rlim_t limit = descriptor_raise_limit();
    int memfd = descriptor_move_up(memfd_create("exeunt", MFD_CLOEXEC | MFD_ALLOW_SEALING));
    descriptor_restore_limit(limit);
    shortage_check(memfd, "create shared memory");
    shortage_check(ftruncate(memfd, (off_t)bytes), "size shared memory");
    shortage_check(fcntl(memfd, F_ADD_SEALS, F_SEAL_SHRINK), "seal shared memory");
    return memfd;
}

bool shm_segment_has_capacity(int memfd, uint32_t capacity)
{
    struct stat memory;
    shortage_check(fstat(memfd, &memory), "look at a peer's shared memory");
    return (size_t)memory.st_size == segment_bytes(capacity);
}

struct segment *shm_segment_map(int memfd, uint32_t capacity)
{
    size_t bytes = segment_bytes(capacity);
    struct segment *segment = shortage_checked_map("map shared memory", bytes, MAP_SHARED, memfd);
    madvise(segment, bytes, MADV_DONTFORK);
    /* A core dump would allocate every page of every peer's segment, and write them all. */
    madvise(segment, bytes, MADV_DONTDUMP);
    return segment;
}

void shm_segment_unmap(struct segment *segment, uint32_t capacity)
{
    munmap(segment, segment_bytes(capacity));
}

void shm_segment_populate_bulk(struct segment *segment, size_t bytes)
{
    madvise(segment->bulk, bytes, POPULATE_WRITE);
}
