#include "core/environment/cleanup_registry.h"

#include "base/cleanup_journal.h"
#include "base/memory.h"
#include "base/resource_limit.h"
#include "base/settings.h"
#include "core/runtime/error_detail.h"

#include <errno.h>
#include <mpix_quit.h>
#include <stdio.h>
#include <uthash.h>

struct cleanup_registration {
    int ticket;
    uint64_t record;
    UT_hash_handle hh;
};

static struct cleanup_registration *registrations;
static int last_ticket;

static int add_to_journal(const struct resource *resource, int *ticket)
{
    uint64_t number = 0;
    int error = journal_add(resource, &number);
    if (error == ESRCH)
        return error_detail(MPI_ERR_OTHER, "MPI has not been initialized");
    if (error)
        return error_detail(MPI_ERR_OTHER, "cannot keep a private journal in %s: %s", settings.journal_dir,
                            limit_explain(error, LIMIT_FILE_SIZE, 0).text);
    struct cleanup_registration *registration = memory_allocate(sizeof *registration);
    *ticket = ++last_ticket;
    *registration = (struct cleanup_registration){.ticket = *ticket, .record = number};
    HASH_ADD_INT(registrations, ticket, registration);
    return MPI_SUCCESS;
}

int cleanup_register_path(const char *path, int *ticket)
{
    struct resource resource;
    int error = resource_from_path(path, &resource);
    if (error)
        return error_detail(MPI_ERR_ARG, "cannot register '%.200s': %s", path,
                            limit_explain(error, LIMIT_DESCRIPTOR, 0).text);
    return add_to_journal(&resource, ticket);
}

int cleanup_register_shm(const char *name, int *ticket)
{
    char path[RESOURCE_PATH_BYTES];
    const char *bare = name + strspn(name, "/");
    if (!bare[0] || strchr(bare, '/') || strcmp(bare, ".") == 0 || strcmp(bare, "..") == 0)
        return error_detail(MPI_ERR_ARG, "name is '%.200s', which is no name for shm_open", name);
    snprintf(path, sizeof path, "/dev/shm/%s", bare);
    return cleanup_register_path(path, ticket);
}

int cleanup_register_sysv(int kind, int id, int *ticket)
{
    static const enum resource_kind kinds[] = {[MPIX_SYSV_SHM] = RESOURCE_SEGMENT,
                                               [MPIX_SYSV_SEM] = RESOURCE_SEMAPHORES,
                                               [MPIX_SYSV_MSG] = RESOURCE_QUEUE};
    if (kind < MPIX_SYSV_SHM || kind > MPIX_SYSV_MSG)
        return error_detail(MPI_ERR_ARG, "kind is %d, which is none of MPIX_SYSV_SHM, _SEM and _MSG", kind);
    struct resource resource;
    int error = resource_from_sysv(kinds[kind], id, &resource);
    if (error)
        return error_detail(MPI_ERR_ARG, "cannot register id %d: %s", id, strerror(error));
    return add_to_journal(&resource, ticket);
}

int cleanup_cancel(int ticket)
{
    struct cleanup_registration *registration;
    HASH_FIND_INT(registrations, &ticket, registration);
    if (!registration)
        return error_detail(MPI_ERR_ARG, "ticket is %d, which is no registration of this process", ticket);
    journal_cancel(registration->record);
    HASH_DEL(registrations, registration);
    free(registration);
    return MPI_SUCCESS;
}
