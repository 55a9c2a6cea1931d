#include "core/checkpoint/folder.h"

#include "base/memory.h"
#include "base/resource_limit.h"
#include "base/settings.h"
#include "core/checkpoint/checkpoint_id.h"
#include "core/runtime/error_detail.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define CHECKPOINT_PREFIX "checkpoint-"
#define CHECKPOINT_NAME CHECKPOINT_PREFIX "%06" PRIu32 "-%08" PRIx32
#define PART_PREFIX "rank-"
#define PART_INFIX "-of-"
#define PART_NAME PART_PREFIX "%" PRIu32 PART_INFIX "%" PRIu32
#define DAMAGE_MARK "damaged"

static char *root;

void folder_choose(void)
{
    const char *given = settings.checkpoint_dir;
    if (!given[0])
        return;
    char *base = given[0] == '/' ? NULL : getcwd(NULL, 0);
    size_t bytes = (base ? strlen(base) : 0) + strlen(given) + sizeof "/";
    root = memory_allocate(bytes);
    snprintf(root, bytes, "%s%s%s", base ? base : "", base ? "/" : "", given);
    free(base);
}

bool folder_is_used(void)
{
    return root != NULL;
}

const char *folder_root(void)
{
    return root;
}

int folder_explain(int number, const char *action, const char *path)
{
    int error = MPI_ERR_IO;
    if (number == ENOSPC)
        error = MPI_ERR_NO_SPACE;
    else if (number == EDQUOT)
        error = MPI_ERR_QUOTA;
    return error_detail(error, "cannot %s %.240s: %s", action, path,
                        limit_explain(number, LIMIT_DESCRIPTOR, 0).text);
}

int folder_create(void)
{
    char *path = memory_copy_string(root);
    /* A parent that cannot be made shows in the last step. */
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0777);
        *slash = '/';
    }
    free(path);
    if (mkdir(root, 0777) != 0 && errno != EEXIST)
        return folder_explain(errno, "create the checkpoint folder", root);
    return MPI_SUCCESS;
}

struct folder_path folder_checkpoint_path(uint64_t id)
{
    struct folder_path path;
    snprintf(path.text, sizeof path.text, "%.*s/" CHECKPOINT_NAME, PATH_MAX, root, checkpoint_number(id),
             (uint32_t)id);
    return path;
}

struct folder_path folder_part_path(uint64_t id, uint32_t rank, uint32_t rank_count)
{
    struct folder_path path = folder_checkpoint_path(id);
    size_t length = strlen(path.text);
    snprintf(path.text + length, sizeof path.text - length, "/" PART_NAME, rank, rank_count);
    return path;
}

/* Reads the two numbers of a name such as rank-3-of-8. The caller checks by printing them again. */
static bool read_numbers(const char *name, const char *prefix, const char *infix, int second_base,
                         uint32_t numbers[2])
{
    if (strncmp(name, prefix, strlen(prefix)) != 0)
        return false;
    char *end;
    numbers[0] = (uint32_t)strtoul(name + strlen(prefix), &end, 10);
    if (strncmp(end, infix, strlen(infix)) != 0)
        return false;
    numbers[1] = (uint32_t)strtoul(end + strlen(infix), NULL, second_base);
    return true;
}

/* NO_CHECKPOINT for any other name, such as that of a user's copy. */
static uint64_t id_in_name(const char *name)
{
    uint32_t numbers[2];
    char printed[NAME_MAX + 1];
    if (!read_numbers(name, CHECKPOINT_PREFIX, "-", 16, numbers))
        return NO_CHECKPOINT;
    snprintf(printed, sizeof printed, CHECKPOINT_NAME, numbers[0], numbers[1]);
    bool has_successor = numbers[0] < INT32_MAX;
    return strcmp(name, printed) == 0 && has_successor ? checkpoint_id(numbers[0], numbers[1])
                                                       : NO_CHECKPOINT;
}

/* 0 unless the name is that of a part's file, followed by `suffix`. */
static uint32_t rank_count_in_name(const char *name, const char *suffix)
{
    uint32_t numbers[2];
    char printed[NAME_MAX + 1];
    if (!read_numbers(name, PART_PREFIX, PART_INFIX, 10, numbers))
        return 0;
    snprintf(printed, sizeof printed, PART_NAME "%s", numbers[0], numbers[1], suffix);
    return strcmp(name, printed) == 0 && numbers[0] < numbers[1] ? numbers[1] : 0;
}

/* NULL at the end, with errno 0, or after an error. */
static const char *next_name(DIR *directory)
{
    errno = 0;
    const struct dirent *entry = readdir(directory);
    return entry ? entry->d_name : NULL;
}

static int compare_newest_first(const void *left, const void *right)
{
    uint64_t first = *(const uint64_t *)left;
    uint64_t second = *(const uint64_t *)right;
    return (first < second) - (first > second);
}

int folder_list(struct folder_listing *listing)
{
    DIR *directory = opendir(root);
    if (!directory)
        return folder_explain(errno, "read the checkpoint folder", root);
    struct folder_listing found = {0};
    for (const char *name = next_name(directory); name; name = next_name(directory)) {
        uint64_t id = id_in_name(name);
        if (!id)
            continue;
        found.ids = memory_resize(found.ids, found.count + 1, sizeof *found.ids);
        found.ids[found.count++] = id;
    }
    int number = errno;
    closedir(directory);
    if (number) {
        free(found.ids);
        return folder_explain(number, "read the checkpoint folder", root);
    }
    if (found.count)
        qsort(found.ids, found.count, sizeof *found.ids, compare_newest_first);
    *listing = found;
    return MPI_SUCCESS;
}

int folder_count_parts(uint64_t id, struct folder_contents *contents)
{
    *contents = (struct folder_contents){0};
    struct folder_path path = folder_checkpoint_path(id);
    DIR *directory = opendir(path.text);
    if (!directory)
        return errno == ENOENT || errno == ENOTDIR ? MPI_SUCCESS : folder_explain(errno, "read", path.text);
    for (const char *name = next_name(directory); name; name = next_name(directory)) {
        if (strcmp(name, DAMAGE_MARK) == 0)
            contents->is_marked_damaged = true;
        uint32_t rank_count = rank_count_in_name(name, "");
        if (!contents->rank_count)
            contents->rank_count = rank_count;
        if (rank_count && rank_count == contents->rank_count)
            contents->part_count++;
    }
    int number = errno;
    closedir(directory);
    return number ? folder_explain(number, "read", path.text) : MPI_SUCCESS;
}

void folder_mark_damaged(uint64_t id)
{
    struct folder_path path = folder_checkpoint_path(id);
    size_t length = strlen(path.text);
    snprintf(path.text + length, sizeof path.text - length, "/" DAMAGE_MARK);
    int descriptor = open(path.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (descriptor >= 0)
        close(descriptor);
}

void folder_remove_checkpoint(uint64_t id)
{
    struct folder_path path = folder_checkpoint_path(id);
    /* A user may have linked one here from where it is to be kept. */
    int descriptor = open(path.text, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (descriptor < 0)
        return;
    DIR *directory = fdopendir(descriptor);
    if (!directory) {
        close(descriptor);
        return;
    }
    for (const char *name = next_name(directory); name; name = next_name(directory))
        if (rank_count_in_name(name, "") || rank_count_in_name(name, FOLDER_UNFINISHED_SUFFIX))
            unlinkat(descriptor, name, 0);
    unlinkat(descriptor, DAMAGE_MARK, 0);
    closedir(directory);
    rmdir(path.text);
}
