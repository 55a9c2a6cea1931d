#include "core/init/init_finalize.h"

#include "base/cleanup_journal.h"
#include "base/clock.h"
#include "base/settings.h"
#include "core/coll/coll.h"
#include "core/comm/world.h"
#include "core/dynamic/dynamic.h"
#include "core/engine/engine.h"
#include "core/engine/flush.h"
#include "core/engine/library_engine.h"
#include "core/init/ft_events.h"
#include "core/init/startup.h"
#include "core/inject/injection.h"
#include "core/p2p/buffered.h"
#include "core/pmi/pmi.h"
#include "core/progress/progress.h"
#include "core/progress/wait.h"
#include "core/runtime/error_detail.h"
#include "core/runtime/global_lock.h"
#include "core/runtime/library_phase.h"
#include "core/termination/termination.h"
#include "ft/service/service.h"

#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#define OTHER_WORLD_TIMEOUT (10 * SECOND)

static _Atomic bool initialized, finalized;
static bool finalizing;
static int users; /* the world model, and the open sessions */
static int thread_level;
static pthread_t main_thread;
static pid_t own_pid;

static void say_whom_it_awaits(UNUSED struct timer *timer)
{
    dprintf(STDERR_FILENO,
            "exeunt: rank %d has waited 10 s in MPI_Finalize for connected processes of another world. Call "
            "MPI_Comm_disconnect to finalize without them, or use --finalize world.\n",
            (int)launch_info->self.rank);
}

static void await_others(void)
{
    struct waiter waiter = {0};
    struct timer timeout = {.expire = say_whom_it_awaits};
    bool connected = settings.finalize == FINALIZE_CONNECTED;
    if (connected && dynamic_is_connected())
        progress_start_timer(library_progress, &timeout, OTHER_WORLD_TIMEOUT);
    engine_begin_finalize(library_engine);
    service_finalize(connected);
    trace_point(POINT_MID_FINALIZE);
    while (!ft_events_finalized)
        progress_wait(library_progress, &waiter);
    progress_stop_timer(library_progress, &timeout);
    if (dynamic_is_connected())
        flush_to_peers(library_engine, settings.quit_grace);
}

static void finish_exit(void)
{
    if (getpid() != own_pid)
        return;
    injection_report_counts();
    termination_finish_exit();
    /* A process that closes its last session may open another, so only here is it certain to be done. */
    if (library_phase == PHASE_FINALIZED) {
        global_lock_acquire("MPI_Session_finalize");
        if (!ft_events_finalized) {
            await_others();
            pmi_report_finalized(true);
        }
        global_lock_release();
        service_flush_gossip(true);
    }
    journal_leave();
}

static void describe_environment(int *argc, char ***argv)
{
    static const char *const handlers[] = {"mpi_errors_are_fatal", "mpi_errors_abort", "mpi_errors_return"};
    info_describe_process(&info_environment, argc ? *argc : 0, argv ? *argv : NULL);
    info_put(&info_environment, "host", launch_info->host_name);
    info_put_integer(&info_environment, "maxprocs", launch_info->size);
    info_put(&info_environment, "mpi_initial_errhandler", handlers[settings.initial_errhandler]);
    info_put(&info_environment, "mpi_memory_alloc_kinds", "mpi,system");
}

int library_add_user(void)
{
    int error = startup_run();
    if (error)
        return error;
    if (!own_pid) {
        own_pid = getpid();
        termination_enable();
        journal_join(settings.journal_dir, launch_info->job);
        atexit(finish_exit);
        describe_environment(NULL, NULL);
        trace_event((struct event){.kind = EVENT_INITIALIZED});
        injection_start();
    } else if (!users) {
        pmi_report_reinitialized();
        engine_resume(library_engine);
    }
    users++;
    library_phase = PHASE_ACTIVE;
    return MPI_SUCCESS;
}

void library_drop_user(void)
{
    if (--users || termination_is_quitting())
        return;
    buffered_forget(NULL);
    library_phase = PHASE_FINALIZED;
    trace_event((struct event){.kind = EVENT_FINALIZED});
    pmi_report_finalized(ft_events_finalized);
    engine_rest(library_engine);
}

static const char *name_of_level(int level)
{
    return level == MPI_THREAD_SINGLE       ? "MPI_THREAD_SINGLE"
           : level == MPI_THREAD_FUNNELED   ? "MPI_THREAD_FUNNELED"
           : level == MPI_THREAD_SERIALIZED ? "MPI_THREAD_SERIALIZED"
           : level == MPI_THREAD_MULTIPLE   ? "MPI_THREAD_MULTIPLE"
                                            : NULL;
}

int library_initialize(int *argc, char ***argv, int required, int *provided)
{
    if (initialized)
        return error_detail(MPI_ERR_OTHER, "MPI has been %s already",
                            finalized ? "finalized" : "initialized");
    if (!name_of_level(required))
        return error_detail(MPI_ERR_ARG, "required is %d, which is no level of thread support", required);
    if (required != MPI_THREAD_MULTIPLE && !own_pid)
        global_lock_use_bias();
    int error = library_add_user();
    if (error)
        return error;
    thread_level = required;
    main_thread = pthread_self();
    describe_environment(argc, argv);
    info_put(&info_environment, "thread_level", name_of_level(required));
    comm_open_world((int)launch_info->size, launch_info->appnum, (int)launch_info->universe_size,
                    settings.on_failure == ON_FAILURE_CONTINUE);
    initialized = true;
    if (provided)
        *provided = required;
    dynamic_meet_parent();
    return MPI_SUCCESS;
}

static void report_callback(int error)
{
    if (error)
        dprintf(STDERR_FILENO, "exeunt: rank %d: MPI_Finalize: %s\n", (int)launch_info->self.rank,
                error_detail_take(error));
}

int library_finalize(void)
{
    if (termination_is_quitting()) {
        finalized = true;
        return MPI_SUCCESS;
    }
    if (!initialized || finalizing)
        return error_detail(MPI_ERR_OTHER,
                            initialized ? "MPI_Finalize has been called already" : "MPI is not initialized");
    finalizing = true;
    report_callback(comm_run_self_callbacks());
    report_callback(comm_run_world_callbacks());
    if (users > 1)
        coll_barrier(comm_world, &coll_blocking); /* a member that is lost need not be waited for */
    else if (!ft_events_finalized)
        await_others();
    library_drop_user();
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
