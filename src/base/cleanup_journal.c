#include "base/cleanup_journal.h"

#include "base/compiler.h"
#include "base/memory.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <sodium.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

/* A record's name is its job and its number, in hexadecimal, in every version. */
#define RECORD_NAME "%016" PRIx64 "-%016" PRIx64
enum { RECORD_NAME_BYTES = 34, JOURNAL_VERSION = 1 };
static const char record_magic[12] = "exeunt-clean";

struct journal_record {
    char magic[12];
    uint32_t version;
    struct resource resource; /* stored up to the end of its path */
};

/* The parent may be shared between hosts, so the host's name is in the folder's name and in the lock. */
struct journal_location {
    int parent;
    char folder[NAME_MAX];
};

static struct {
    char *parent;
    uint64_t job;
    _Atomic int lock;
    int error; /* why there is no lock */
} joined = {.lock = -1, .error = ESRCH};

static int location_open(const char *parent, struct journal_location *location)
{
    struct utsname system;
    uname(&system);
    snprintf(location->folder, sizeof location->folder, "exeunt-journal-%u-%s", (unsigned)geteuid(),
             system.nodename);
    location->parent = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return location->parent < 0 ? errno : 0;
}

/* Gives -1, with errno set, unless the folder is there and private. */
static int open_private_folder(const struct journal_location *location)
{
    int folder = openat(location->parent, location->folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (folder < 0) {
        if (errno == ENOTDIR || errno == ELOOP || errno == EACCES)
            errno = EPERM;
        return -1;
    }
    struct stat status;
    if (fstat(folder, &status) == 0 && status.st_uid == geteuid() && !(status.st_mode & (S_IRWXG | S_IRWXO)))
        return folder;
    close(folder);
    errno = EPERM;
    return -1;
}

static void remove_folder_if_empty(const struct journal_location *location)
{
    unlinkat(location->parent, location->folder, AT_REMOVEDIR);
}

/* The byte of the parent folder whose lock shows that the job is live on this host. */
static struct flock job_byte(const struct journal_location *location, uint64_t job, short type)
{
    uint64_t host[2];
    crypto_generichash((uint8_t *)host, sizeof host, (const uint8_t *)location->folder,
                       strlen(location->folder), NULL, 0);
    return (struct flock){.l_type = type,
                          .l_whence = SEEK_SET,
                          .l_start = (off_t)((job ^ host[0]) & (INT64_MAX >> 1)),
                          .l_len = 1};
}

static bool job_is_live(const struct journal_location *location, uint64_t job)
{
    struct flock byte = job_byte(location, job, F_WRLCK);
    return fcntl(location->parent, F_OFD_GETLK, &byte) != 0 || byte.l_type != F_UNLCK;
}

static bool drop_lock(void)
{
    int lock = atomic_exchange(&joined.lock, -1);
    return lock >= 0 && close(lock) == 0;
}

static void drop_lock_in_child(void)
{
    drop_lock();
}

void journal_join(const char *parent, uint64_t job)
{
    struct journal_location location;
    joined.error = location_open(parent, &location);
    if (joined.error)
        return;
    struct flock byte = job_byte(&location, job, F_RDLCK);
    free(joined.parent);
    joined.parent = realpath(parent, NULL); /* the application may change its working folder */
    if (!joined.parent || fcntl(location.parent, F_OFD_SETLK, &byte) != 0) {
        joined.error = errno;
        close(location.parent);
        return;
    }
    joined.job = job;
    joined.lock = location.parent;
    pthread_atfork(NULL, NULL, drop_lock_in_child);
}

void journal_leave(void)
{
    if (drop_lock())
        journal_sweep(joined.parent, NULL);
}

/* Another process may remove the folder whenever it is empty, so that is made again until the file is in it.
 */
static int record_create(const struct journal_location *location, const char *name)
{
    for (;;) {
        if (mkdirat(location->parent, location->folder, S_IRWXU) != 0 && errno != EEXIST)
            return -1;
        int folder = open_private_folder(location);
        int file = -1;
        if (folder >= 0) {
            file = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
            int error = errno;
            close(folder);
            errno = error;
        }
        if (file >= 0 || errno != ENOENT)
            return file;
    }
}

/* Returns 0 or an errno value. A write past ulimit -f would kill the process with SIGXFSZ. */
static int write_whole(int file, const char *data, size_t bytes)
{
    struct rlimit file_size;
    if (getrlimit(RLIMIT_FSIZE, &file_size) == 0 && bytes > file_size.rlim_cur)
        return EFBIG;
    for (size_t done = 0; done < bytes;) {
        ssize_t written = write(file, data + done, bytes - done);
        if (written < 0)
            return errno;
        done += (size_t)written;
    }
    return 0;
}

int journal_add(const struct resource *resource, uint64_t *record)
{
    struct journal_location location;
    int error = joined.error ? joined.error : location_open(joined.parent, &location);
    if (error)
        return error;
    struct journal_record stored = {.version = JOURNAL_VERSION, .resource = *resource};
    memcpy(stored.magic, record_magic, sizeof stored.magic);
    size_t bytes = offsetof(struct journal_record, resource.path) + strlen(resource->path) + 1;
    char name[RECORD_NAME_BYTES];
    randombytes_buf(record, sizeof *record);
    snprintf(name, sizeof name, RECORD_NAME, joined.job, *record);

    int file = record_create(&location, name);
    if (file < 0) {
        error = errno;
    } else {
        error = write_whole(file, (const char *)&stored, bytes);
        close(file);
    }
    close(location.parent);
    if (error)
        journal_cancel(*record);
    return error;
}

void journal_cancel(uint64_t record)
{
    struct journal_location location;
    if (joined.error || location_open(joined.parent, &location))
        return;
    int folder = open_private_folder(&location);
    if (folder >= 0) {
        char name[RECORD_NAME_BYTES];
        snprintf(name, sizeof name, RECORD_NAME, joined.job, record);
        unlinkat(folder, name, 0);
        close(folder);
        remove_folder_if_empty(&location);
    }
    close(location.parent);
}

enum record_state {
    RECORD_WHOLE,
    RECORD_TORN,    /* its writer was killed */
    RECORD_FOREIGN, /* unreadable, or of another version: it is left alone */
};

static enum record_state record_read(int file, struct journal_record *record)
{
    ssize_t bytes = read(file, record, sizeof *record);
    if (bytes < 0)
        return RECORD_FOREIGN;
    if (bytes < (ssize_t)offsetof(struct journal_record, resource))
        return RECORD_TORN;
    if (memcmp(record->magic, record_magic, sizeof record_magic) != 0 || record->version != JOURNAL_VERSION)
        return RECORD_FOREIGN;
    if (bytes <= (ssize_t)offsetof(struct journal_record, resource.path) ||
        ((char *)record)[bytes - 1] != '\0')
        return RECORD_TORN;
    uint32_t kind = record->resource.kind;
    bool is_path = kind == RESOURCE_PATH && record->resource.path[0] == '/';
    bool is_sysv = kind > RESOURCE_PATH && kind <= RESOURCE_QUEUE;
    return is_path || is_sysv ? RECORD_WHOLE : RECORD_TORN;
}

struct journal_sweep {
    struct journal_location location;
    DIR *folder;
    struct live_resources spared;
    journal_report *report;
    int kept;
};

static void spare_record(struct journal_sweep *sweep, int file, UNUSED const char *name)
{
    struct journal_record record;
    if (record_read(file, &record) != RECORD_WHOLE)
        return;
    struct live_resources *spared = &sweep->spared;
    spared->fingerprints =
        memory_resize(spared->fingerprints, spared->count + 1, sizeof *spared->fingerprints);
    spared->fingerprints[spared->count++] = record.resource.fingerprint;
}

/* The record goes last, so that a sweep that is killed leaves its work to the next. */
static void remove_record(struct journal_sweep *sweep, int file, const char *name)
{
    struct stat status;
    if (flock(file, LOCK_EX | LOCK_NB) != 0 || fstat(file, &status) != 0 || status.st_nlink == 0)
        return; /* another sweep has it */
    struct journal_record record;
    enum record_state state = record_read(file, &record);
    if (state == RECORD_FOREIGN)
        return;
    int error = state == RECORD_WHOLE ? resource_remove(&record.resource, &sweep->spared) : ENOENT;
    if (error == EBUSY)
        return;
    if (sweep->report && error != ENOENT)
        sweep->report(record.resource.path, error);
    if (error && error != ENOENT)
        sweep->kept++;
    else
        unlinkat(dirfd(sweep->folder), name, 0);
}

static void visit_records(struct journal_sweep *sweep, bool live,
                          void (*visit)(struct journal_sweep *, int file, const char *name))
{
    rewinddir(sweep->folder);
    for (const struct dirent *entry; (entry = readdir(sweep->folder));) {
        char *end = NULL;
        uint64_t job = strtoull(entry->d_name, &end, 16);
        if (strlen(entry->d_name) != RECORD_NAME_BYTES - 1 || *end != '-' ||
            job_is_live(&sweep->location, job) != live)
            continue;
        int file = openat(dirfd(sweep->folder), entry->d_name, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
        if (file < 0)
            continue;
        visit(sweep, file, entry->d_name);
        close(file);
    }
}

int journal_sweep(const char *parent, journal_report *report)
{
    struct journal_sweep sweep = {.report = report};
    if (location_open(parent, &sweep.location))
        return 0;
    int folder = open_private_folder(&sweep.location);
    if (folder >= 0)
        sweep.folder = fdopendir(folder);
    if (sweep.folder) {
        visit_records(&sweep, true, spare_record);
        visit_records(&sweep, false, remove_record);
        closedir(sweep.folder);
        free(sweep.spared.fingerprints);
        remove_folder_if_empty(&sweep.location);
    }
    close(sweep.location.parent);
    return sweep.kept;
}
