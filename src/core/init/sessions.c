#include "core/init/sessions.h"

#include "base/memory.h"
#include "core/comm/session.h"
#include "core/comm/world.h"
#include "core/engine/library_engine.h"
#include "core/init/init_finalize.h"
#include "core/p2p/buffered.h"
#include "core/pmi/launch_info.h"
#include "core/runtime/error_detail.h"
#include "core/runtime/global_lock.h"

#include <stdio.h>

static const char *const set_names[] = {"mpi://WORLD", "mpi://SELF"};

/* Every session gets the highest, whichever it asks for. */
static int check_thread_level(const struct info *info)
{
    static const char *const levels[] = {"MPI_THREAD_SINGLE", "MPI_THREAD_FUNNELED", "MPI_THREAD_SERIALIZED",
                                         "MPI_THREAD_MULTIPLE"};
    const char *wanted = info_find(info, "thread_level");
    for (size_t i = 0; i < array_length(levels); i++)
        if (!wanted || strcmp(wanted, levels[i]) == 0)
            return MPI_SUCCESS;
    return error_detail(MPI_ERR_INFO_VALUE, "thread_level is '%.100s', which is no level of thread support",
                        wanted);
}

int session_open(struct info *info, struct errhandler *errhandler, struct session **result)
{
    int error = errhandler_check_kind(errhandler, OBJECT_SESSION);
    if (!error)
        error = check_thread_level(info);
    if (!error)
        error = library_add_user();
    if (error)
        return error;
    global_lock_use_mutex();
    struct session *session = memory_zeroed(1, sizeof *session);
    object_create(&session->object, OBJECT_SESSION);
    errhandler_set(session, errhandler);
    *result = session;
    return MPI_SUCCESS;
}

int session_close(struct session *session)
{
    buffered_forget(session);
    comm_abandon_session(session);
    errhandler_release(session->errors.handler);
    object_destroy(&session->object);
    free(session);
    library_drop_user();
    return MPI_SUCCESS;
}

int session_get_info(UNUSED struct session *session, struct info **info)
{
    *info = info_new();
    info_put(*info, "thread_level", "MPI_THREAD_MULTIPLE");
    info_put(*info, "mpi_memory_alloc_kinds", "mpi,system");
    return MPI_SUCCESS;
}

int session_count_sets(int *count)
{
    *count = array_length(set_names);
    return MPI_SUCCESS;
}

int session_name_set(int index, int *length, char *name)
{
    if ((size_t)index >= array_length(set_names))
        return error_detail(MPI_ERR_ARG, "n is %d, but there are %zu process sets", index,
                            array_length(set_names));
    if (*length < 0)
        return error_detail(MPI_ERR_ARG, "pset_len is %d", *length);
    *length = snprintf(name, (size_t)*length, "%s", set_names[index]) + 1;
    return MPI_SUCCESS;
}

static int find_set(const char *name, bool *is_world)
{
    *is_world = strcasecmp(name, set_names[0]) == 0;
    if (*is_world || strcasecmp(name, set_names[1]) == 0)
        return MPI_SUCCESS;
    return error_detail(MPI_ERR_ARG, "pset_name is '%.100s', which is no process set", name);
}

int session_describe_set(const char *name, struct info **info)
{
    bool is_world;
    int error = find_set(name, &is_world);
    if (!error)
        info_put_integer(*info = info_new(), "mpi_size", is_world ? launch_info->size : 1);
    return error;
}

int session_make_group(struct session *session, const char *name, struct group **group)
{
    bool is_world;
    int error = find_set(name, &is_world);
    if (error)
        return error;
    *group = is_world ? group_create_world(launch_info->self.world, (int)launch_info->size)
                      : group_create(1, &library_engine->self);
    (*group)->session = session;
    return MPI_SUCCESS;
}
