#include "core/io/independent_io.h"

#include "core/datatype/contiguous_runs.h"
#include "core/datatype/pack.h"
#include "core/datatype/span.h"
#include "core/io/mapped_write.h"
#include "core/runtime/global_lock.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

/* Pieces this close are read in one call, with the gaps. */
enum { BATCH = 1024, SIEVE_GAP = 16 * 1024, SIEVE_BYTES = 1 << 20 };

/* Returns the bytes moved, or -1 with errno set. */
static MPI_Offset transfer_extent(const struct file *file, bool writes, struct file_extent extent,
                                  char *bytes)
{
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
    return done;
}

/* How many of the extents form a run with no wider gap and no greater span than these, and what it spans. */
static size_t find_run(const struct file_extent *extents, size_t count, MPI_Offset widest_gap,
                       MPI_Offset greatest_span, struct file_extent *whole)
{
    size_t taken = 1;
    for (*whole = extents[0]; taken < count; taken++) {
        MPI_Offset gap = extents[taken].offset - (whole->offset + whole->length);
        if (gap < 0 || gap > widest_gap || whole->length + gap + extents[taken].length > greatest_span)
            break;
        whole->length += gap + extents[taken].length;
    }
    return taken;
}

static MPI_Offset bytes_in(const struct file_extent *extents, size_t count)
{
    MPI_Offset bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += extents[i].length;
    return bytes;
}

bool independent_write_extent(const struct file *file, struct independent_access *access,
                              struct file_extent extent, char *bytes)
{
    MPI_Offset done = transfer_extent(file, true, extent, bytes);
    if (done == extent.length)
        return true;
    access->number = done < 0 ? errno : ENOSPC;
    access->size_needed = extent.offset + extent.length;
    return false;
}

static bool write_run(struct mapped_write *mapped, struct independent_access *access,
                      const struct file_extent *extents, size_t count, struct file_extent whole, char *bytes)
{
    /* Writing the last piece lengthens the file, which a store cannot. */
    if (mapped_write_pays(mapped, count, whole)) {
        if (!independent_write_extent(mapped->file, access, extents[count - 1],
                                      bytes + bytes_in(extents, count - 1)))
            return false;
        count--;
        if (mapped_write_store(mapped, extents, count, whole, bytes))
            return true;
    }
    for (size_t i = 0; i < count; bytes += extents[i++].length)
        if (!independent_write_extent(mapped->file, access, extents[i], bytes))
            return false;
    return true;
}

static void perform_write(const struct file *file, struct independent_access *access)
{
    struct file_extent extents[BATCH], whole;
    struct mapped_write mapped = {.file = file};
    for (MPI_Offset done = 0; done < access->length && !access->number;) {
        size_t count =
            view_list_extents(&file->view, access->position + done, access->length - done, extents, BATCH);
        for (size_t first = 0, taken; first < count; first += taken) {
            taken = find_run(extents + first, count - first, MAPPED_WRITE_GAP, MAPPED_WRITE_SPAN, &whole);
            if (!write_run(&mapped, access, extents + first, taken, whole, access->bytes + done))
                break;
            done += bytes_in(extents + first, taken);
        }
    }
    mapped_write_end(&mapped);
}

struct byte_counter {
    MPI_Count limit; /* a displacement */
    MPI_Count bytes;
};

static bool count_bytes_below_limit(void *context, MPI_Count displacement, MPI_Count length)
{
    struct byte_counter *counter = context;
    if (displacement >= counter->limit)
        return false;
    counter->bytes += MIN(length, counter->limit - displacement);
    return true;
}

/* Reads the span, whose data begin at this position of the view. It needs a sieve if it has gaps. Returns the
 * bytes delivered, or -1. Fewer than the span has mean the end of the file. */
static MPI_Offset read_span(const struct file *file, MPI_Offset position, struct datatype_span span,
                            char *sieve, char *bytes)
{
    struct file_extent whole = {file->view.displacement + span.displacement, span.length};
    MPI_Offset found = transfer_extent(file, false, whole, sieve ? sieve : bytes);
    if (!sieve || found < 0)
        return found;
    if (found < span.length) {
        struct byte_counter counter = {.limit = span.displacement + found};
        datatype_visit_runs(file->view.layout, position, span.bytes, count_bytes_below_limit, &counter);
        span.bytes = counter.bytes;
    }
    const void *buffer = (const void *)((uintptr_t)sieve - (uintptr_t)span.displacement);
    datatype_pack(file->view.layout, buffer, position, bytes, (size_t)span.bytes);
    return span.bytes;
}

static void perform_read(const struct file *file, struct independent_access *access)
{
    for (MPI_Offset done = 0; done < access->length;) {
        MPI_Offset position = access->position + done, left = access->length - done;
        struct datatype_span span =
            datatype_find_span(file->view.layout, position, left, SIEVE_GAP, SIEVE_BYTES);
        char *sieve = span.bytes < span.length ? malloc((size_t)span.length) : NULL;
        if (span.bytes < span.length && !sieve) /* without memory, piece by piece */
            span = datatype_find_span(file->view.layout, position, left, 0, SIEVE_BYTES);
        MPI_Offset found = read_span(file, position, span, sieve, access->bytes + done);
        access->number = found < 0 ? errno : 0;
        free(sieve);
        if (found < 0)
            return;
        done += found;
        if (found < span.bytes)
            access->length = done; /* the end of the file */
    }
}

/* For a view without holes. */
static void perform_in_one_extent(const struct file *file, struct independent_access *access)
{
    struct file_extent extent;
    view_list_extents(&file->view, access->position, access->length, &extent, 1);
    if (access->writes) {
        independent_write_extent(file, access, extent, access->bytes);
        return;
    }
    MPI_Offset found = transfer_extent(file, false, extent, access->bytes);
    if (found < 0)
        access->number = errno;
    else
        access->length = found;
}

void independent_perform(const struct file *file, struct independent_access *access)
{
    if (file->view.layout->dense)
        perform_in_one_extent(file, access);
    else if (access->writes)
        perform_write(file, access);
    else
        perform_read(file, access);
}

int independent_explain(const char *path, const struct independent_access *access)
{
    return access->number ? file_explain_growth(access->number, path, access->size_needed) : MPI_SUCCESS;
}

static int perform_now(const struct file *file, struct independent_access *access)
{
    struct global_lock_saved_state pause = global_lock_suspend();
    independent_perform(file, access);
    global_lock_resume(pause);
    return independent_explain(file->path, access);
}

int independent_write(const struct file *file, MPI_Offset position, const char *bytes, MPI_Offset length)
{
    return perform_now(file,
                       &(struct independent_access){
                           .writes = true, .position = position, .bytes = (char *)bytes, .length = length});
}

// NOLINTNEXTLINE(readability-non-const-parameter): the bytes are written through the structure
int independent_read(const struct file *file, MPI_Offset position, char *bytes, MPI_Offset *length)
{
    struct independent_access access = {.position = position, .bytes = bytes, .length = *length};
    int error = perform_now(file, &access);
    *length = access.length;
    return error;
}
