#include "core/io/lustre.h"

#include "base/memory.h"

#include <fcntl.h>
#include <libgen.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/vfs.h>
#include <unistd.h>

/* The client's interface, as lustre_user.h has it. That header is only on hosts that mount Lustre. */
enum {
    LUSTRE_SUPER_MAGIC = 0x0BD00BD0,
    LOV_USER_MAGIC_V1 = 0x0BD10BD0,
    LOV_PATTERN_RAID0 = 1,
    LOV_MAX_STRIPE_COUNT = 2000,
    LOV_ANY_TARGET = UINT16_MAX,
    O_LOV_DELAY_CREATE = O_NOCTTY | O_ASYNC,
};
#define LL_IOC_LOV_SETSTRIPE _IOW('f', 154, long)

struct lov_user_md_v1 {
    uint32_t magic, pattern;
    uint64_t object[2];
    uint32_t stripe_bytes;
    uint16_t stripe_count, first_target;
};

static bool is_folder_on_lustre(const char *path)
{
    char *copy = memory_copy_string(path);
    struct statfs file_system;
    bool is_lustre = statfs(dirname(copy), &file_system) == 0 && file_system.f_type == LUSTRE_SUPER_MAGIC;
    free(copy);
    return is_lustre;
}

bool lustre_create_striped(const char *path, long long stripe_count, long long stripe_bytes)
{
    if (!is_folder_on_lustre(path))
        return false;
    int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC | O_LOV_DELAY_CREATE, 0666);
    if (descriptor < 0)
        return false;
    struct lov_user_md_v1 layout = {
        .magic = LOV_USER_MAGIC_V1,
        .pattern = LOV_PATTERN_RAID0,
        .stripe_bytes = stripe_bytes <= UINT32_MAX ? (uint32_t)stripe_bytes : 0,
        .stripe_count = (uint16_t)(stripe_count < LOV_MAX_STRIPE_COUNT ? stripe_count : LOV_MAX_STRIPE_COUNT),
        .first_target = LOV_ANY_TARGET};
    ioctl(descriptor, LL_IOC_LOV_SETSTRIPE, &layout);
    close(descriptor);
    return true;
}
