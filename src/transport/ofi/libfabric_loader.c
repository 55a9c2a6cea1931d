#include "transport/ofi/libfabric_loader.h"

#include "base/compiler.h"
#include "base/memory.h"
#include "transport/channel.h"
#include "transport/ofi/provider_syscalls.h"
#include "transport/resource_shortage.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define utarray_oom() shortage_exit("list the open descriptors", ENOMEM, LIMIT_MEMORY, 0)
#include <utarray.h>

struct libfabric_functions libfabric;

static char *const forced_settings[] = {
    /* Two of libfabric's dependencies take over SIGTERM, SIGSEGV and others when they are loaded. */
    "IPATH_NO_BACKTRACE=1",
    "HFI_NO_BACKTRACE=1",
    /* With a staging buffer a send completes while its bytes are still in this process, and die with it. */
    "FI_TCP_STAGING_SBUF_SIZE=0",
    "FI_NET_STAGING_SBUF_SIZE=0",
    /* Each of 1024 descriptors of operations would carry 16 KiB for tagged messages, which are not used. */
    "FI_TCP_MAX_RX_SIZE=128",
    /* Otherwise rxm pins 2 MiB for each peer, and asks for a completion queue that is beyond some devices. */
    "FI_OFI_RXM_USE_SRX=1",
    "FI_OFI_RXM_MSG_RX_SIZE=256",
    "FI_OFI_RXM_MSG_TX_SIZE=16",
    /* Before Linux 5.12, a fork would take pinned pages from this process, and leave them to the child. */
    "RDMAV_FORK_SAFE=1",
};

/* None is ever freed, since another thread may be walking through it. */
static struct swapped_environment {
    struct swapped_environment *older;
    char **for_libfabric;
    char **restored;
} * environments;

/* Swapping the whole array, unlike setenv, is safe beside threads that call getenv. The original cannot be
 * put back, because a setenv inside libfabric may free it. */
static void environment_enter(void)
{
    size_t count = 0;
    while (environ && environ[count])
        count++;
    struct swapped_environment made = {
        .older = environments,
        .for_libfabric = memory_zeroed(array_length(forced_settings) + count + 1, sizeof(char *)),
        .restored = memory_zeroed(count + 1, sizeof(char *))};
    environments = memory_copy(&made, sizeof made);
    memcpy(made.for_libfabric, forced_settings, sizeof forced_settings);
    for (size_t i = 0; i < count; i++)
        made.restored[i] = made.for_libfabric[array_length(forced_settings) + i] = environ[i];
    environ = made.for_libfabric;
}

static void visit_descriptors(void (*visit)(int descriptor, UT_array *known), UT_array *known)
{
    DIR *folder = opendir("/proc/self/fd");
    if (!folder)
        return;
    for (struct dirent *entry = readdir(folder); entry; entry = readdir(folder)) {
        int descriptor = (int)strtol(entry->d_name, NULL, 10);
        if (entry->d_name[0] != '.' && descriptor != dirfd(folder))
            visit(descriptor, known);
    }
    closedir(folder);
}

static void remember_descriptor(int descriptor, UT_array *known)
{
    utarray_push_back(known, &descriptor);
}

static int compare_descriptors(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

/* Files and pipes are left alone: libfabric keeps none open, so they are another thread's. */
static void seal_if_new(int descriptor, UT_array *known)
{
    struct stat status;
    if (utarray_len(known) > 0 && utarray_find(known, &descriptor, compare_descriptors))
        return;
    if (fstat(descriptor, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISFIFO(status.st_mode))
        fcntl(descriptor, F_SETFD, FD_CLOEXEC);
}

static bool load(char *problem)
{
    if (libfabric.getinfo)
        return true;
    void *handle = dlopen("libfabric.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!handle) {
        snprintf(problem, TRANSPORT_PROBLEM_BYTES, "cannot load libfabric: %s", dlerror());
        return false;
    }
    libfabric = (struct libfabric_functions){
        .getinfo = dlsym(handle, "fi_getinfo"),
        .dupinfo = dlsym(handle, "fi_dupinfo"),
        .freeinfo = dlsym(handle, "fi_freeinfo"),
        .fabric = dlsym(handle, "fi_fabric"),
        .strerror = dlsym(handle, "fi_strerror"),
        .version = dlsym(handle, "fi_version"),
    };
    if (!libfabric.getinfo) {
        snprintf(problem, TRANSPORT_PROBLEM_BYTES, "cannot load libfabric: libfabric.so.1 has no fi_getinfo");
        return false;
    }
    provider_syscalls_install(dlsym(handle, "fi_getinfo"));
    return true;
}

static void restore_handlers(const struct sigaction *before)
{
    for (int number = 1; number < SIGRTMIN; number++) {
        struct sigaction now;
        if (sigaction(number, NULL, &now) == 0 && now.sa_handler != before[number].sa_handler)
            sigaction(number, &before[number], NULL);
    }
}

static void list_descriptors(UT_array *known)
{
    utarray_init(known, &ut_int_icd);
    visit_descriptors(remember_descriptor, known); /* the kernel lists them in rising order */
}

static void seal_new_descriptors(UT_array *known)
{
    visit_descriptors(seal_if_new, known);
    utarray_done(known);
}

bool libfabric_loader_run(bool (*start)(void *argument, char *problem), void *argument, char *problem)
{
    struct sigaction handlers[NSIG] = {0};
    for (int number = 1; number < SIGRTMIN; number++)
        sigaction(number, NULL, &handlers[number]);
    UT_array known;
    list_descriptors(&known);
    environment_enter();

    bool started = load(problem) && start(argument, problem);

    environ = environments->restored;
    seal_new_descriptors(&known);
    restore_handlers(handlers);
    return started;
}

void libfabric_loader_seal_descriptors(void (*open)(void *argument), void *argument)
{
    UT_array known;
    list_descriptors(&known);
    open(argument);
    seal_new_descriptors(&known);
}
