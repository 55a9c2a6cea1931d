/* Spawning: the root opens a port and has mpiexec start a world, which connects to it in MPI_Init. */
#include "base/clock.h"
#include "base/memory.h"
#include "base/settings.h"
#include "core/coll/coll.h"
#include "core/comm/world.h"
#include "core/dynamic/dynamic.h"
#include "core/dynamic/port.h"
#include "core/engine/library_engine.h"
#include "core/pmi/pmi.h"
#include "core/runtime/error_detail.h"
#include "core/runtime/global_lock.h"
#include "ft/service/service.h"

#include <errno.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#define EXIT_POLL_INTERVAL (10 * MILLISECOND)
#define DEFAULT_TIMEOUT (5 * SECOND)

static uint64_t parent_id;

struct order {
    int count;
    char *const *commands;
    char **const *argvs;
    const int *counts;
    const MPI_Info *infos;
};

static int describe_application(const struct order *order, int index, struct pmi_application *application)
{
    if (!order->commands[index])
        return error_detail(MPI_ERR_ARG, "command is NULL");
    if (order->counts[index] < 1)
        return error_detail(MPI_ERR_ARG, "maxprocs is %d, but must be positive", order->counts[index]);
    const struct info *info = order->infos ? object_from_handle(order->infos[index], OBJECT_INFO) : NULL;
    *application = (struct pmi_application){.program = order->commands[index],
                                            .count = order->counts[index],
                                            .arguments = order->argvs ? order->argvs[index] : NULL,
                                            .hosts = info_find(info, "host"),
                                            .search_path = info_find(info, "path"),
                                            .working_directory = info_find(info, "wdir"),
                                            .initial_errhandler = info_find(info, "mpi_initial_errhandler")};
    return MPI_SUCCESS;
}

static int has_ended(void *leader)
{
    const struct process *process = leader;
    return process_is_live(process) ? MPI_SUCCESS : process_explain(process);
}

static struct meeting accept_world_of_this_job(uint64_t world, const char *port, const struct group *group)
{
    struct process *leader = process_get(library_engine, (struct process_id){.world = world, .rank = 0});
    struct meeting meeting = port_await_client(port, group, has_ended, leader);
    process_release(leader);
    return meeting;
}

/* Polls for the exit of a child process, since SIGCHLD belongs to the application. */
struct launcher_watch {
    struct timer timer;
    pid_t pid;
    bool has_exited;
};

static void poll_launcher(struct timer *timer)
{
    struct launcher_watch *watch = container_of(timer, struct launcher_watch, timer);
    watch->has_exited = waitpid(watch->pid, NULL, WNOHANG) != 0;
    progress_start_timer(library_progress, timer, EXIT_POLL_INTERVAL);
}

static int check_launcher(void *state)
{
    const struct launcher_watch *watch = state;
    return watch->has_exited ? error_detail(MPI_ERR_SPAWN, "the new processes have ended") : MPI_SUCCESS;
}

static struct meeting accept_world_of_other_job(pid_t launcher, const char *port, const struct group *group)
{
    struct launcher_watch watch = {.timer.expire = poll_launcher, .pid = launcher};
    poll_launcher(&watch.timer);
    struct meeting meeting = port_await_client(port, group, check_launcher, &watch);
    progress_stop_timer(library_progress, &watch.timer);
    return meeting;
}

static int launch(const struct order *order, const char *port, struct pmi_spawned *spawned)
{
    if (order->count < 1 || !order->commands || !order->counts)
        return error_detail(MPI_ERR_ARG, "no command is given");
    struct pmi_application *applications = memory_zeroed((size_t)order->count, sizeof *applications);
    int error = MPI_SUCCESS;
    for (int index = 0; index < order->count && !error; index++)
        error = describe_application(order, index, &applications[index]);
    if (!error)
        error = pmi_spawn(applications, order->count, port, spawned);
    free(applications);
    return error;
}

static struct meeting start_world(const struct order *order, const struct group *group)
{
    char port[MPI_MAX_PORT_NAME];
    port_open(port);
    struct pmi_spawned spawned = {0};
    struct meeting meeting = {.error = launch(order, port, &spawned)};
    if (!meeting.error && spawned.world)
        meeting = accept_world_of_this_job(spawned.world, port, group);
    else if (!meeting.error)
        meeting = accept_world_of_other_job(spawned.launcher_pid, port, group);
    port_close(port);
    return meeting;
}

int spawn_many(int count, char **commands, char ***argvs, const int *counts, const MPI_Info *infos, int root,
               struct comm *comm, struct comm **result, int *codes)
{
    /* Before the reduction, without which the root starts nothing. */
    int64_t history = service_history_position();
    int total = 0;
    for (int index = 0; comm->rank == root && counts && index < count; index++)
        total += counts[index] > 0 ? counts[index] : 0;
    /* Nothing is started for a group that has lost a member. */
    int error = coll_scope_allreduce(MPI_IN_PLACE, &total, 1, MPI_INT, MPI_SUM, comm, COLL_LOCAL_GROUP,
                                     &coll_blocking);
    if (error)
        total = 0;
    /* The reduction may have failed at this member only, and the others then wait for it in the conclusion.
     */
    struct meeting meeting = {.error = error};
    if (!error && comm->rank == root)
        meeting = start_world(&(struct order){count, commands, argvs, counts, infos}, comm->group);
    error = meeting_conclude(meeting, root, comm, result);
    if (!error)
        service_skip_history((*result)->peers->members[0]->contact.id.world, history);
    for (int child = 0; codes != MPI_ERRCODES_IGNORE && child < total; child++)
        codes[child] = error;
    return error;
}

int spawn_one(const char *command, char **argv, int count, MPI_Info info, int root, struct comm *comm,
              struct comm **result, int *codes)
{
    return spawn_many(1, (char **)&command, &argv, &count, &info, root, comm, result, codes);
}

/* Usually the parent has ended, by a quit perhaps, and mpiexec kills this process without a word as soon as
 * it knows that. If the parent lives on, the failure is this process's own. */
static _Noreturn void give_up_on_parent(int error)
{
    int64_t timeout = settings.failure_timeout == NEVER ? DEFAULT_TIMEOUT : settings.failure_timeout;
    int64_t limit = clock_now() + timeout;
    pmi_report_no_parent();
    global_lock_suspend();
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &(struct timespec){limit / SECOND, limit % SECOND},
                           NULL) == EINTR)
        continue;
    dprintf(STDERR_FILENO, "exeunt: a spawned process cannot meet its parent: %s\n",
            error_detail_take(error));
    _exit(EXIT_FAILURE);
}

void dynamic_meet_parent(void)
{
    const char *port = launch_info->parent_port;
    struct comm *parent = NULL;
    if (!port)
        return;
    int error = port_call(port, NEVER, 0, comm_world, &parent);
    if (error)
        give_up_on_parent(error);
    comm_set_name(parent, "MPI_COMM_PARENT");
    parent_id = parent->id;
}

int spawn_get_parent(struct comm **parent)
{
    *parent = parent_id ? comm_all : NULL;
    while (*parent && ((*parent)->id != parent_id || (*parent)->freed))
        *parent = (*parent)->next;
    return MPI_SUCCESS;
}
