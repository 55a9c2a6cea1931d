#include "core/dynamic/spawn.h"

#include "base/memory.h"
#include "core/coll/coll.h"
#include "core/dynamic/accept_connect.h"
#include "core/dynamic/port.h"
#include "core/engine/library_engine.h"
#include "core/runtime/error_detail.h"
#include "ft/service/service.h"

#include <sys/wait.h>

#define EXIT_POLL_INTERVAL (10 * MILLISECOND)

/* Those of MPI_Comm_spawn_multiple, which count only at the root. */
struct spawn_arguments {
    struct spawn_request request;
    int count;
    char *const *commands;
    char **const *argvs;
    const int *counts;
    const MPI_Info *infos;
};

static int describe_application(const struct spawn_arguments *arguments, int index,
                                struct pmi_application *application)
{
    if (!arguments->commands[index])
        return error_detail(MPI_ERR_ARG, "command is NULL");
    if (arguments->counts[index] < 1)
        return error_detail(MPI_ERR_ARG, "maxprocs is %d, but must be positive", arguments->counts[index]);
    const struct info *info =
        arguments->infos ? object_from_handle(arguments->infos[index], OBJECT_INFO) : NULL;
    /* The second is Open MPI's key for hosts that the job does not have yet. */
    const char *hosts = info_find(info, "host");
    if (!hosts)
        hosts = info_find(info, "add-host");
    *application = (struct pmi_application){.program = arguments->commands[index],
                                            .count = arguments->counts[index],
                                            .arguments = arguments->argvs ? arguments->argvs[index] : NULL,
                                            .hosts = hosts,
                                            .search_path = info_find(info, "path"),
                                            .working_directory = info_find(info, "wdir"),
                                            .initial_errhandler = info_find(info, "mpi_initial_errhandler")};
    return MPI_SUCCESS;
}

static int check_leader(void *leader)
{
    const struct process *process = leader;
    return process_is_live(process) ? MPI_SUCCESS : process_explain(process);
}

static struct connect_exchange accept_world_of_this_job(uint64_t world, const char *port,
                                                        const struct group *group)
{
    struct process *leader = process_get(library_engine, (struct process_id){.world = world, .rank = 0});
    struct expected_client client = {.id = leader->contact.id, .check = check_leader, .state = leader};
    struct connect_exchange exchange = accept_as_leader(port, group, &client);
    process_release(leader);
    return exchange;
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

static struct connect_exchange accept_world_of_other_job(pid_t launcher, const char *port,
                                                         const struct group *group)
{
    struct launcher_watch watch = {.timer.expire = poll_launcher, .pid = launcher};
    poll_launcher(&watch.timer);
    struct expected_client client = {.check = check_launcher, .state = &watch};
    struct connect_exchange exchange = accept_as_leader(port, group, &client);
    progress_stop_timer(library_progress, &watch.timer);
    return exchange;
}

static int launch_commands(struct spawn_request *request, const char *port, struct pmi_spawned *spawned)
{
    const struct spawn_arguments *arguments = container_of(request, struct spawn_arguments, request);
    if (arguments->count < 1 || !arguments->commands || !arguments->counts)
        return error_detail(MPI_ERR_ARG, "no command is given");
    struct pmi_application *applications = memory_zeroed((size_t)arguments->count, sizeof *applications);
    int error = MPI_SUCCESS;
    for (int index = 0; index < arguments->count && !error; index++)
        error = describe_application(arguments, index, &applications[index]);
    if (!error)
        error = pmi_spawn(applications, arguments->count, port, spawned);
    free(applications);
    return error;
}

static struct connect_exchange start_world(struct spawn_request *request, const struct group *group)
{
    char port[MPI_MAX_PORT_NAME];
    port_open(port);
    struct pmi_spawned spawned = {0};
    struct connect_exchange exchange = {.error = request->launch(request, port, &spawned)};
    if (!exchange.error && spawned.world)
        exchange = accept_world_of_this_job(spawned.world, port, group);
    else if (!exchange.error)
        exchange = accept_world_of_other_job(spawned.launcher_pid, port, group);
    port_close(port);
    return exchange;
}

static int count_processes(const struct spawn_arguments *arguments)
{
    int total = 0;
    for (int index = 0; arguments->counts && index < arguments->count; index++)
        if (arguments->counts[index] > 0)
            total += arguments->counts[index];
    return total;
}

int spawn_world(struct spawn_request *request, int root, struct comm *comm, struct comm **result)
{
    /* The children need no gossip from before they existed. The position is read before the reduction,
     * without which the root starts nothing. */
    int64_t history = service_history_position();
    int total = comm->rank == root ? request->process_count : 0;
    /* Nothing is started for a group that has lost a member. */
    int error = coll_scope_allreduce(MPI_IN_PLACE, &total, 1, MPI_INT, MPI_SUM, comm, COLL_LOCAL_GROUP,
                                     &coll_blocking);
    request->process_count = error ? 0 : total;
    /* The reduction may have failed at this member only, and the others then wait for it in
     * connect_exchange_finish. */
    struct connect_exchange exchange = {.error = error};
    if (!error && comm->rank == root)
        exchange = start_world(request, comm->group);
    error = connect_exchange_finish(exchange, root, comm, result);
    if (!error)
        service_skip_history(group_member_id((*result)->peers, 0).world, history);
    return error;
}

int spawn_multiple(int count, char **commands, char ***argvs, const int *counts, const MPI_Info *infos,
                   int root, struct comm *comm, struct comm **result, int *codes)
{
    struct spawn_arguments arguments = {.request.launch = launch_commands,
                                        .count = count,
                                        .commands = commands,
                                        .argvs = argvs,
                                        .counts = counts,
                                        .infos = infos};
    if (comm->rank == root)
        arguments.request.process_count = count_processes(&arguments);
    int error = spawn_world(&arguments.request, root, comm, result);
    for (int child = 0; codes != MPI_ERRCODES_IGNORE && child < arguments.request.process_count; child++)
        codes[child] = error;
    return error;
}

int spawn_one(const char *command, char **argv, int count, MPI_Info info, int root, struct comm *comm,
              struct comm **result, int *codes)
{
    return spawn_multiple(1, (char **)&command, &argv, &count, &info, root, comm, result, codes);
}
