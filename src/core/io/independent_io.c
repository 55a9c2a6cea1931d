#include "core/io/independent_io.h"

#include "core/runtime/global_lock.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

/* Pieces this close are read in one call, with the gaps. */
enum { BATCH = 1024, SIEVE_GAP = 16 * 1024, SIEVE_BYTES = 1 << 20 };

/* Returns the bytes moved, or -1 with errno set. */
static MPI_Offset transfer_extent(const struct file *file, bool writes, struct file_extent extent,
                                  char *bytes)
{
    struct global_lock_saved_state pause = global_lock_suspend();
    MPI_Offset done = 0;
    for (ssize_t count = 1; count && done >= 0 && done < extent.length;) {
        size_t rest = (size_t)(extent.length - done);
        count = writes ? pwrite(file->descriptor, bytes + done, rest, extent.offset + done)
                       : pread(file->descriptor, bytes + done, rest, extent.offset + done);
        if (count >= 0)
            done += count;
        else if (errno != EINTR)
            done = -1;
    }
    int number = errno;
    global_lock_resume(pause);
    errno = number;
    return done;
}

int independent_write_extent(const struct file *file, struct file_extent extent, const char *bytes)
{
    MPI_Offset done = transfer_extent(file, true, extent, (char *)bytes);
    return done == extent.length
               ? MPI_SUCCESS
               : file_explain_growth(done < 0 ? errno : ENOSPC, file->path, extent.offset + extent.length);
}

int independent_write(const struct file *file, MPI_Offset position, const char *bytes, MPI_Offset length)
{
    struct file_extent extents[BATCH];
    int error = MPI_SUCCESS;
    for (MPI_Offset done = 0; done < length && !error;) {
        size_t count = view_list_extents(&file->view, position + done, length - done, extents, BATCH);
        for (size_t i = 0; i < count && !error; done += extents[i++].length)
            error = independent_write_extent(file, extents[i], bytes + done);
    }
    return error;
}

/* How many of the extents can be read as one, and that one. */
static size_t find_sieve(const struct file_extent *extents, size_t count, struct file_extent *whole)
{
    size_t taken = 1;
    for (*whole = extents[0]; taken < count; taken++) {
        MPI_Offset gap = extents[taken].offset - (whole->offset + whole->length);
        if (gap < 0 || gap > SIEVE_GAP || whole->length + gap + extents[taken].length > SIEVE_BYTES)
            break;
        whole->length += gap + extents[taken].length;
    }
    return taken;
}

/* Returns the bytes delivered, or -1. Fewer than asked for mean the end of the file. */
static MPI_Offset read_sieved(const struct file *file, const struct file_extent *extents, size_t count,
                              struct file_extent whole, char *sieve, char *bytes)
{
    MPI_Offset found = transfer_extent(file, false, whole, sieve);
    MPI_Offset done = found < 0 ? -1 : 0;
    for (size_t i = 0; i < count && extents[i].offset - whole.offset < found; i++) {
        MPI_Offset start = extents[i].offset - whole.offset;
        MPI_Offset length = extents[i].length < found - start ? extents[i].length : found - start;
        memcpy(bytes + done, sieve + start, (size_t)length);
        done += length;
    }
    return done;
}

int independent_read(const struct file *file, MPI_Offset position, char *bytes, MPI_Offset *length)
{
    struct file_extent extents[BATCH], whole;
    for (MPI_Offset done = 0; done < *length;) {
        size_t count = view_list_extents(&file->view, position + done, *length - done, extents, BATCH);
        for (size_t first = 0, taken; first < count && done < *length; first += taken) {
            taken = find_sieve(extents + first, count - first, &whole);
            char *sieve = taken > 1 ? malloc((size_t)whole.length) : NULL;
            taken = sieve ? taken : 1; /* without memory, piece by piece */
            MPI_Offset found = sieve ? read_sieved(file, extents + first, taken, whole, sieve, bytes + done)
                                     : transfer_extent(file, false, extents[first], bytes + done);
            int error = found < 0 ? file_explain(errno, file->path) : MPI_SUCCESS;
            free(sieve);
            if (error)
                return error;
            MPI_Offset wanted = 0;
            for (size_t i = first; i < first + taken; i++)
                wanted += extents[i].length;
            done += found;
            if (found < wanted)
                *length = done; /* the end of the file */
        }
    }
    return MPI_SUCCESS;
}
