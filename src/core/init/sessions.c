#include "core/init/sessions.h"

#include "base/memory.h"
#include "core/comm/session.h"
#include "core/comm/world.h"
#include "core/engine/library_engine.h"
#include "core/init/thread_level_names.h"
#include "core/init/use_count.h"
#include "core/p2p/buffered_send.h"
#include "core/pmi/launch_info.h"
#include "core/runtime/error_detail.h"
#include "core/runtime/global_lock.h"
#include "core/termination/quit_claim.h"

#include <stdio.h>

enum { PSET_WORLD, PSET_SELF };
static const char *const pset_names[] = {[PSET_WORLD] = "mpi://WORLD", [PSET_SELF] = "mpi://SELF"};

/* Every session gets the highest, whichever it asks for. */
static int check_thread_level(const struct info *info)
{
    const char *wanted = info_find(info, "thread_level");
    if (!wanted || thread_level_is_name(wanted))
        return MPI_SUCCESS;
    return error_detail(MPI_ERR_INFO_VALUE, "thread_level is '%.100s', which is no level of thread support",
                        wanted);
}

int session_init(struct info *info, struct errhandler *errhandler, struct session **result)
{
    int error = errhandler_check_kind(errhandler, OBJECT_SESSION);
    if (!error)
        error = check_thread_level(info);
    if (!error)
        error = use_count_increment();
    if (error)
        return error;
    global_lock_use_mutex();
    struct session *session = memory_zeroed(1, sizeof *session);
    object_create(&session->object, OBJECT_SESSION);
    errhandler_set(session, errhandler);
    *result = session;
    return MPI_SUCCESS;
}

int session_finalize(struct session *session)
{
    int error = use_count_get() == 1 ? quit_claim_check_finalize() : MPI_SUCCESS;
    if (error)
        return error;
    buffered_drop(session);
    comm_abandon_session(session);
    errhandler_release(session->errors.handler);
    object_destroy(&session->object);
    free(session);
    use_count_decrement();
    return MPI_SUCCESS;
}

int session_get_info(UNUSED struct session *session, struct info **info)
{
    *info = info_new();
    info_put(*info, "thread_level", "MPI_THREAD_MULTIPLE");
    info_put(*info, "mpi_memory_alloc_kinds", "mpi,system");
    return MPI_SUCCESS;
}

int session_get_num_psets(int *count)
{
    *count = array_length(pset_names);
    return MPI_SUCCESS;
}

int session_get_nth_pset(int index, int *length, char *name)
{
    if ((size_t)index >= array_length(pset_names))
        return error_detail(MPI_ERR_ARG, "n is %d, but there are %zu process sets", index,
                            array_length(pset_names));
    if (*length < 0)
        return error_detail(MPI_ERR_ARG, "pset_len is %d", *length);
    *length = snprintf(name, (size_t)*length, "%s", pset_names[index]) + 1;
    return MPI_SUCCESS;
}

static int find_pset(const char *name, bool *is_world)
{
    *is_world = strcasecmp(name, pset_names[PSET_WORLD]) == 0;
    if (*is_world || strcasecmp(name, pset_names[PSET_SELF]) == 0)
        return MPI_SUCCESS;
    return error_detail(MPI_ERR_ARG, "pset_name is '%.100s', which is no process set", name);
}

int session_get_pset_info(const char *name, struct info **info)
{
    bool is_world;
    int error = find_pset(name, &is_world);
    if (error)
        return error;
    *info = info_new();
    info_put_integer(*info, "mpi_size", is_world ? launch_info->size : 1);
    return MPI_SUCCESS;
}

int session_group_from_pset(struct session *session, const char *name, struct group **group)
{
    bool is_world;
    int error = find_pset(name, &is_world);
    if (error)
        return error;
    *group = is_world ? group_create_world(launch_info->self.world, (int)launch_info->size)
                      : group_create(1, &library_engine->self);
    (*group)->session = session;
    return MPI_SUCCESS;
}
