#include "base/cleanup_resource.h"

#include "base/clock.h"
#include "base/compiler.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/stat.h>
#include <unistd.h>

/* Semaphore sets and queues keep no time or creator that tells them from a successor with the same id. They
 * do have execute bits, which mean nothing to them, so a registered one gets a pattern that no program
 * chooses. */
enum { EXECUTE_BITS = 0111, REGISTERED_MARK = 0010 };

static struct fingerprint fingerprint_of(const void *facts, size_t bytes)
{
    struct fingerprint fingerprint;
    crypto_generichash(fingerprint.bytes, sizeof fingerprint.bytes, facts, bytes, NULL, 0);
    return fingerprint;
}

static bool fingerprints_equal(const struct fingerprint *a, const struct fingerprint *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

static bool is_spared(const struct live_resources *spared, const struct fingerprint *fingerprint)
{
    for (size_t i = 0; i < spared->count; i++)
        if (fingerprints_equal(&spared->fingerprints[i], fingerprint))
            return true;
    return false;
}

struct file_facts {
    struct fingerprint fingerprint;
    uint64_t device;
    int64_t birth;
    bool folder;
};

/* Inode numbers are reused at once. File systems differ in which of birth time and generation (part of the
 * handle) they keep, so both count. */
static int file_examine(int folder, const char *name, struct file_facts *file)
{
    struct statx status;
    if (statx(folder, name, AT_SYMLINK_NOFOLLOW, STATX_TYPE | STATX_INO | STATX_BTIME, &status) != 0)
        return errno;
    file->device = (uint64_t)status.stx_dev_major << 32 | status.stx_dev_minor;
    file->birth =
        status.stx_mask & STATX_BTIME ? status.stx_btime.tv_sec * SECOND + status.stx_btime.tv_nsec : 0;
    file->folder = S_ISDIR(status.stx_mode);

    union {
        struct file_handle handle;
        uint8_t bytes[sizeof(struct file_handle) + MAX_HANDLE_SZ];
    } room = {.handle.handle_bytes = MAX_HANDLE_SZ};
    enum { HANDLE_START = 3 }; /* after the device, the inode and the birth time */
    uint64_t facts[HANDLE_START + MAX_HANDLE_SZ / sizeof(uint64_t)] = {file->device, status.stx_ino,
                                                                       file->birth};
    int mount = 0;
    if (name_to_handle_at(folder, name, &room.handle, &mount, 0) == 0)
        memcpy(&facts[HANDLE_START], room.handle.f_handle, room.handle.handle_bytes);
    file->fingerprint = fingerprint_of(facts, sizeof facts);
    return 0;
}

/* Birth times come from a clock that ticks every few milliseconds. After the tick, no successor shares one.
 */
static void wait_for_clock_tick(int64_t birth)
{
    struct timespec now;
    struct timespec tick;
    clock_gettime(CLOCK_REALTIME_COARSE, &now);
    clock_getres(CLOCK_REALTIME_COARSE, &tick);
    if (now.tv_sec * SECOND + now.tv_nsec <= birth)
        clock_nanosleep(CLOCK_MONOTONIC, 0, &tick, NULL); /* a deterministic run would skip nanosleep */
}

static int path_resolve(const char *path, char *resolved)
{
    /* dirname and basename may each change their argument. */
    char head[RESOURCE_PATH_BYTES];
    char tail[RESOURCE_PATH_BYTES];
    char folder[RESOURCE_PATH_BYTES];
    if (snprintf(head, sizeof head, "%s", path) >= (int)sizeof head)
        return ENAMETOOLONG;
    memcpy(tail, head, sizeof tail);
    const char *name = basename(tail);
    if (strcmp(name, "/") == 0 || strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
        return EINVAL;
    if (!realpath(dirname(head), folder))
        return errno;
    int length = snprintf(resolved, RESOURCE_PATH_BYTES, "%s/%s", folder[1] ? folder : "", name);
    return length < RESOURCE_PATH_BYTES ? 0 : ENAMETOOLONG;
}

int resource_from_path(const char *path, struct resource *resource)
{
    *resource = (struct resource){.kind = RESOURCE_PATH};
    struct file_facts file = {0};
    int error = path_resolve(path, resource->path);
    if (!error)
        error = file_examine(AT_FDCWD, resource->path, &file);
    if (error)
        return error;
    resource->fingerprint = file.fingerprint;
    wait_for_clock_tick(file.birth);
    return 0;
}

static int entry_remove(int folder, const char *name, const struct file_facts *file,
                        const struct live_resources *spared);

// NOLINTNEXTLINE(misc-no-recursion): follows the depth of the tree, which descriptors bound
static int folder_empty(int parent, const char *name, uint64_t device, const struct live_resources *spared)
{
    int descriptor = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *folder = descriptor < 0 ? NULL : fdopendir(descriptor);
    if (!folder)
        return errno;
    int result = 0;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        struct file_facts file = {0};
        int error = file_examine(descriptor, entry->d_name, &file);
        /* An overlay shows files, but not folders, with the device of their layer. */
        bool is_mount_point = file.folder && file.device != device;
        if (!error)
            error = is_mount_point ? EXDEV : entry_remove(descriptor, entry->d_name, &file, spared);
        if (error && error != ENOENT)
            result = error;
    }
    closedir(folder);
    return result;
}

// NOLINTNEXTLINE(misc-no-recursion)
static int entry_remove(int folder, const char *name, const struct file_facts *file,
                        const struct live_resources *spared)
{
    if (is_spared(spared, &file->fingerprint))
        return EBUSY;
    int error = file->folder ? folder_empty(folder, name, file->device, spared) : 0;
    if (error)
        return error;
    return unlinkat(folder, name, file->folder ? AT_REMOVEDIR : 0) == 0 ? 0 : errno;
}

/* Goes down the path a part at a time, since a symbolic link may have been put in the place of any of them.
 */
static int path_remove(const struct resource *resource, const struct live_resources *spared)
{
    char path[RESOURCE_PATH_BYTES];
    memcpy(path, resource->path, sizeof path);
    int folder = open("/", O_PATH | O_CLOEXEC);
    char *rest = path + 1;
    const char *name = strsep(&rest, "/");
    for (; rest; name = strsep(&rest, "/")) {
        int below = openat(folder, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        int error = errno;
        close(folder);
        if (below < 0)
            return error == ENOTDIR || error == ELOOP ? ENOENT : error;
        folder = below;
    }
    struct file_facts file = {0};
    int error = file_examine(folder, name, &file);
    if (!error)
        error = fingerprints_equal(&file.fingerprint, &resource->fingerprint)
                    ? entry_remove(folder, name, &file, spared)
                    : ENOENT;
    close(folder);
    return error;
}

/* The kernel's record of a System V object; every kind begins with its permissions. */
union sysv_status {
    struct ipc_perm permissions;
    struct shmid_ds segment;
    struct semid_ds semaphores;
    struct msqid_ds queue;
};

static int sysv_control(enum resource_kind kind, int id, int command, union sysv_status *status)
{
    int result;
    if (kind == RESOURCE_SEGMENT)
        result = shmctl(id, command, &status->segment);
    else if (kind == RESOURCE_SEMAPHORES)
        result = semctl(id, 0, command, &status->semaphores);
    else
        result = msgctl(id, command, &status->queue);
    if (result == 0)
        return 0;
    return errno == EINVAL || errno == EIDRM ? ENOENT : errno;
}

/* Ids start again in each boot and each namespace. */
static struct fingerprint sysv_fingerprint(enum resource_kind kind, int id, const union sysv_status *status)
{
    struct {
        uint64_t kind, id, key, creator, size, mark, space;
        char boot[40];
    } facts = {.kind = kind, .id = id, .key = status->permissions.__key, .creator = status->permissions.cuid};
    facts.mark = kind == RESOURCE_SEGMENT ? (uint64_t)status->segment.shm_cpid
                                          : status->permissions.mode & EXECUTE_BITS;
    if (kind != RESOURCE_QUEUE)
        facts.size = kind == RESOURCE_SEGMENT ? status->segment.shm_segsz : status->semaphores.sem_nsems;
    struct stat space;
    if (stat("/proc/self/ns/ipc", &space) == 0)
        facts.space = space.st_ino;
    int boot = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    if (boot >= 0) {
        UNUSED ssize_t length = read(boot, facts.boot, sizeof facts.boot);
        close(boot);
    }
    return fingerprint_of(&facts, sizeof facts);
}

int resource_from_sysv(enum resource_kind kind, int id, struct resource *resource)
{
    static const char *const names[] = {
        [RESOURCE_SEGMENT] = "segment", [RESOURCE_SEMAPHORES] = "semaphore set", [RESOURCE_QUEUE] = "queue"};
    union sysv_status status = {0};
    int error = sysv_control(kind, id, IPC_STAT, &status);
    if (!error && kind != RESOURCE_SEGMENT) {
        status.permissions.mode = (status.permissions.mode & ~EXECUTE_BITS) | REGISTERED_MARK;
        error = sysv_control(kind, id, IPC_SET, &status);
    }
    if (error)
        return error;
    *resource = (struct resource){.kind = kind, .id = id, .fingerprint = sysv_fingerprint(kind, id, &status)};
    snprintf(resource->path, sizeof resource->path, "System V %s %d", names[kind], id);
    return 0;
}

static int sysv_remove(const struct resource *resource, const struct live_resources *spared)
{
    union sysv_status status = {0};
    int error = sysv_control(resource->kind, resource->id, IPC_STAT, &status);
    if (error)
        return error;
    struct fingerprint present = sysv_fingerprint(resource->kind, resource->id, &status);
    if (!fingerprints_equal(&present, &resource->fingerprint))
        return ENOENT;
    return is_spared(spared, &present) ? EBUSY
                                       : sysv_control(resource->kind, resource->id, IPC_RMID, &status);
}

int resource_remove(const struct resource *resource, const struct live_resources *spared)
{
    return resource->kind == RESOURCE_PATH ? path_remove(resource, spared) : sysv_remove(resource, spared);
}
