#include "core/io/mapped_write.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/vfs.h>
#include <unistd.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23 /* since Linux 5.14 */
#endif
#ifndef XFS_SUPER_MAGIC
#define XFS_SUPER_MAGIC 0x58465342
#endif

/* Mapping costs as much as about 16 writes, and each page as much as 4 writes. */
enum { LEAST_PIECES = 16, MOST_BYTES_A_PIECE = 1024, MAPPING_BYTES = 16 * MAPPED_WRITE_SPAN };

bool mapped_write_suits(int descriptor)
{
    struct statfs status;
    return fstatfs(descriptor, &status) == 0 &&
           (status.f_type == EXT4_SUPER_MAGIC || status.f_type == XFS_SUPER_MAGIC ||
            status.f_type == TMPFS_MAGIC || status.f_type == OVERLAYFS_SUPER_MAGIC);
}

bool mapped_write_pays(const struct mapped_write *write, size_t count, struct file_extent whole)
{
    return write->file->is_local && write->file->hints.mapped_write && !write->is_refused &&
           count >= LEAST_PIECES && whole.length / (MPI_Offset)count <= MOST_BYTES_A_PIECE;
}

static MPI_Offset page_start(MPI_Offset offset)
{
    return offset - offset % sysconf(_SC_PAGESIZE);
}

/* A mapping needs a descriptor that can also read. */
static int open_for_mapping(const struct file *file)
{
    char name[64];
    snprintf(name, sizeof name, "/proc/self/fd/%d", file->descriptor);
    return file->mode & MPI_MODE_WRONLY ? open(name, O_RDWR | O_CLOEXEC) : file->descriptor;
}

static bool map_over(struct mapped_write *write, struct file_extent whole)
{
    if (write->mapping && whole.offset >= write->mapping_offset &&
        whole.offset + whole.length - write->mapping_offset <= MAPPING_BYTES)
        return true;
    mapped_write_end(write);
    write->mapping_offset = page_start(whole.offset);
    int descriptor = open_for_mapping(write->file);
    if (descriptor < 0)
        return false;
    void *mapping =
        mmap(NULL, MAPPING_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, write->mapping_offset);
    if (descriptor != write->file->descriptor)
        close(descriptor);
    write->mapping = mapping == MAP_FAILED ? NULL : mapping;
    return write->mapping != NULL;
}

/* A full disk or a quota is an error here, where a store would get SIGBUS. */
static bool make_writable(const struct mapped_write *write, struct file_extent whole)
{
    MPI_Offset start = page_start(whole.offset);
    return madvise(write->mapping + (start - write->mapping_offset),
                   (size_t)(whole.offset + whole.length - start), MADV_POPULATE_WRITE) == 0;
}

bool mapped_write_store(struct mapped_write *write, const struct file_extent *extents, size_t count,
                        struct file_extent whole, const char *bytes)
{
    write->is_refused = !map_over(write, whole) || !make_writable(write, whole);
    if (write->is_refused)
        return false;
    for (size_t i = 0; i < count; bytes += extents[i++].length)
        memcpy(write->mapping + (extents[i].offset - write->mapping_offset), bytes,
               (size_t)extents[i].length);
    return true;
}

void mapped_write_end(struct mapped_write *write)
{
    if (write->mapping)
        munmap(write->mapping, MAPPING_BYTES);
    write->mapping = NULL;
}
