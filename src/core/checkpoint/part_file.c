#include "core/checkpoint/part_file.h"

#include "base/tracepoint.h"
#include "core/checkpoint/folder.h"
#include "core/runtime/error_detail.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* BLAKE2b. */
struct checksum {
    unsigned char bytes[32];
};

static struct checksum checksum_of(const struct part *part, uint64_t bytes)
{
    struct checksum checksum;
    crypto_generichash_blake2b(checksum.bytes, sizeof checksum.bytes, (const void *)part, bytes, NULL, 0);
    return checksum;
}

/* Writing. These return 0 or an errno value. */

static int write_all(int descriptor, const void *data, uint64_t bytes)
{
    for (uint64_t done = 0; done < bytes;) {
        ssize_t written = write(descriptor, (const char *)data + done, bytes - done);
        if (written < 0 && errno != EINTR)
            return errno;
        if (written > 0)
            done += (uint64_t)written;
    }
    return 0;
}

static int write_contents(const char *path, const struct part *part)
{
    int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor < 0)
        return errno;
    int number = write_all(descriptor, part, part->bytes);
    trace_point(POINT_MID_FOLDER_WRITE);
    if (!number) {
        struct checksum checksum = checksum_of(part, part->bytes);
        number = write_all(descriptor, &checksum, sizeof checksum);
    }
    if (!number && fsync(descriptor) != 0)
        number = errno;
    if (close(descriptor) != 0 && !number)
        number = errno;
    return number;
}

static int sync_folder(const char *path)
{
    int descriptor = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor < 0)
        return errno;
    /* Some network file systems have nothing to do for a folder, and say so with EINVAL. */
    int number = fsync(descriptor) != 0 && errno != EINVAL ? errno : 0;
    close(descriptor);
    return number;
}

int part_file_write(const struct part *part)
{
    struct folder_path folder = folder_checkpoint_path(part->id);
    if (mkdir(folder.text, 0777) != 0 && errno != EEXIST)
        return folder_explain(errno, "create", folder.text);
    struct folder_path path = folder_part_path(part->id, part->rank, part->rank_count);
    char unfinished[sizeof path.text + sizeof FOLDER_UNFINISHED_SUFFIX];
    snprintf(unfinished, sizeof unfinished, "%s" FOLDER_UNFINISHED_SUFFIX, path.text);

    int number = trace_file_access();
    if (!number)
        number = write_contents(unfinished, part);
    if (!number && rename(unfinished, path.text) != 0)
        number = errno;
    if (!number)
        number = sync_folder(folder.text);
    if (!number && part->rank == 0)
        number = sync_folder(folder_root());
    if (!number)
        return MPI_SUCCESS;
    unlink(unfinished);
    unlink(path.text);
    return folder_explain(number, "write", path.text);
}

/* Reading. */

struct reading {
    const char *path;
    int descriptor;
    uint64_t id;
    uint32_t rank, rank_count;
};

static int damaged(const struct reading *reading, const char *how)
{
    return error_detail(PART_FILE_DAMAGED, "%s %s", strrchr(reading->path, '/') + 1, how);
}

/* A file that this user may not read, or for which this process lacks the means, is not damaged. Passing over
 * it would lose the work that it holds. */
static int explain_unreadable(const struct reading *reading, int number)
{
    if (number == ENOENT)
        return damaged(reading, "is missing");
    if (number == EIO || number == EISDIR)
        return damaged(reading, "cannot be read");
    return folder_explain(number, "read", reading->path);
}

static int read_all(const struct reading *reading, void *data, uint64_t offset, uint64_t bytes)
{
    for (uint64_t done = 0; done < bytes;) {
        ssize_t got = pread(reading->descriptor, (char *)data + done, bytes - done, (off_t)(offset + done));
        if (got == 0)
            return damaged(reading, "is cut short");
        if (got < 0 && errno != EINTR)
            return explain_unreadable(reading, errno);
        if (got > 0)
            done += (uint64_t)got;
    }
    return MPI_SUCCESS;
}

/* So that a damaged header never decides how much memory is taken. */
static int read_length(const struct reading *reading, uint64_t *bytes)
{
    struct stat status;
    if (fstat(reading->descriptor, &status) != 0)
        return explain_unreadable(reading, errno);
    if (!S_ISREG(status.st_mode))
        return damaged(reading, "is not a file");
    struct part header;
    int error = read_all(reading, &header, 0, sizeof header);
    if (error)
        return error;
    if (memcmp(header.magic, PART_MAGIC, sizeof header.magic) != 0 || header.bytes < sizeof header)
        return damaged(reading, "does not begin like a checkpoint");
    uint64_t room = (uint64_t)status.st_size - sizeof(struct checksum);
    if (header.bytes != room)
        return damaged(reading, header.bytes > room ? "is cut short" : "is longer than its header says");
    *bytes = header.bytes;
    return MPI_SUCCESS;
}

static int check_contents(const struct reading *reading, const struct part *part, uint64_t bytes)
{
    struct checksum stored;
    int error = read_all(reading, &stored, bytes, sizeof stored);
    if (error)
        return error;
    if (memcmp(stored.bytes, checksum_of(part, bytes).bytes, sizeof stored.bytes) != 0)
        return damaged(reading, "has a wrong checksum");
    if (part->version != PART_VERSION)
        return error_detail(MPI_ERR_IO,
                            "%.240s has format version %" PRIu32 ", and this Exeunt reads version %d",
                            reading->path, part->version, PART_VERSION);
    if (part->id != reading->id || part->rank != reading->rank || part->rank_count != reading->rank_count)
        return damaged(reading, "belongs to another checkpoint or rank");
    if (part->bytes != bytes || !part_is_well_formed(part))
        return damaged(reading, "has a malformed list of buffers");
    return MPI_SUCCESS;
}

static int read_into_store(const struct reading *reading)
{
    uint64_t bytes = 0;
    struct slot *slot = NULL;
    int error = read_length(reading, &bytes);
    if (!error)
        error = store_open_for_writing((int)reading->rank, NO_CHECKPOINT, bytes, &slot);
    if (!error)
        error = read_all(reading, slot->part, 0, bytes);
    if (!error)
        error = check_contents(reading, slot->part, bytes);
    if (!error)
        store_seal(slot);
    return error;
}

int part_file_read(uint64_t id, int rank, int rank_count)
{
    /* No rank may have two slots with one checkpoint, of which the next save could spare only one. */
    if (store_find(rank, id).id)
        return MPI_SUCCESS;
    struct folder_path path = folder_part_path(id, (uint32_t)rank, (uint32_t)rank_count);
    struct reading reading = {.path = path.text,
                              .descriptor = open(path.text, O_RDONLY | O_NONBLOCK | O_CLOEXEC),
                              .id = id,
                              .rank = (uint32_t)rank,
                              .rank_count = (uint32_t)rank_count};
    if (reading.descriptor < 0)
        return explain_unreadable(&reading, errno);
    int error = read_into_store(&reading);
    close(reading.descriptor);
    return error;
}
