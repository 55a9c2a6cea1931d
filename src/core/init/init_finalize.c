#include "core/init/init_finalize.h"

#include "base/settings.h"
#include "core/checker/checker.h"
#include "core/checkpoint/folder_writer.h"
#include "core/coll/coll.h"
#include "core/comm/world.h"
#include "core/dynamic/parent_comm.h"
#include "core/dynamic/replace.h"
#include "core/environment/info_env.h"
#include "core/info/info_env.h"
#include "core/init/finalize_barrier.h"
#include "core/init/startup.h"
#include "core/init/thread_level_names.h"
#include "core/init/use_count.h"
#include "core/pmi/launch_info.h"
#include "core/runtime/error_detail.h"
#include "core/runtime/global_lock.h"
#include "core/termination/quit_claim.h"
#include "core/termination/role.h"

#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

static _Atomic bool initialized;
static _Atomic bool finalized;
static bool finalizing; /* set before the callbacks run, which may call MPI_Finalize again */
static int thread_level;
static pthread_t main_thread;

int library_initialize(int *argc, char ***argv, int required, int *provided)
{
    if (initialized)
        return error_detail(MPI_ERR_OTHER, "MPI has been %s already",
                            finalized ? "finalized" : "initialized");
    if (!thread_level_name(required))
        return error_detail(MPI_ERR_ARG, "required is %d, which is no level of thread support", required);
    /* Not after a session, which has promised MPI_THREAD_MULTIPLE. */
    if (required != MPI_THREAD_MULTIPLE && !startup_has_succeeded())
        global_lock_use_bias();
    int error = use_count_increment();
    if (error)
        return error;
    thread_level = required;
    main_thread = pthread_self();
    info_env_describe_launch(argc ? *argc : 0, argv ? *argv : NULL);
    info_put(&info_environment, "thread_level", thread_level_name(required));
    comm_open_world((int)launch_info->size, launch_info->appnum, (int)launch_info->universe_size,
                    settings.on_failure == ON_FAILURE_CONTINUE);
    initialized = true;
    if (provided)
        *provided = required;
    if (launch_info->is_replacement)
        replace_join_survivors();
    else
        parent_comm_connect();
    return MPI_SUCCESS;
}

static void print_callback_error(int error)
{
    if (error)
        dprintf(STDERR_FILENO, "exeunt: rank %d: MPI_Finalize: %s\n", (int)launch_info->self.rank,
                error_detail_take(error));
}

int library_finalize(void)
{
    /* An exit handler that a quit runs may call it, and must wait for nobody. */
    if (role_is_quitter()) {
        finalized = true;
        return MPI_SUCCESS;
    }
    if (!initialized)
        return error_detail(MPI_ERR_OTHER, "MPI is not initialized");
    if (finalizing)
        return error_detail(MPI_ERR_OTHER, "MPI_Finalize has been called already");
    int error = quit_claim_check_finalize();
    if (error)
        return error;
    finalizing = true;
    print_callback_error(comm_run_self_callbacks());
    print_callback_error(comm_run_world_callbacks());
    if (settings.check && use_count_get() == 1)
        checker_finalize();
    /* Before the barrier, since a rank that has passed it may end the job by its exit status. */
    folder_writer_wait();
    /* With a session open, the process goes on using MPI, so an ordinary barrier has to do. Its error does
     * not count, since a member that has terminated need not be waited for. */
    if (use_count_get() > 1)
        coll_barrier(comm_world, &coll_blocking);
    else
        finalize_barrier_wait();
    use_count_decrement();
    comm_close_world();
    finalized = true;
    return MPI_SUCCESS;
}

int library_is_initialized(int *flag)
{
    *flag = initialized;
    return MPI_SUCCESS;
}

int library_is_finalized(int *flag)
{
    *flag = finalized;
    return MPI_SUCCESS;
}

int library_get_thread_level(int *level)
{
    *level = initialized ? thread_level : MPI_THREAD_MULTIPLE;
    return MPI_SUCCESS;
}

int library_is_main_thread(int *flag)
{
    *flag = initialized && pthread_equal(main_thread, pthread_self());
    return MPI_SUCCESS;
}
