/* Spawning: the root opens a port and has mpiexec start a world, which connects to it in MPI_Init. */
#include "base/clock.h"
#include "base/memory.h"
#include "base/settings.h"
#include "core/coll/coll.h"
#include "core/comm/world.h"
#include "core/dynamic/dynamic.h"
#include "core/dynamic/port.h"
#include "core/dynamic/singleton_spawn.h"
#include "core/engine/library_engine.h"
#include "core/pmi/launch_info.h"
#include "core/pmi/launcher_rpc.h"
#include "core/runtime/error_detail.h"
#include "core/runtime/global_lock.h"
#include "ft/service/service.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#define PARENT_VARIABLE "EXEUNT_PARENT"
#define DEFAULT_TIMEOUT (5 * SECOND)

static uint64_t parent_id;

struct order {
    int count;
    char *const *commands;
    char **const *argvs;
    const int *counts;
    const MPI_Info *infos;
};

static void put(FILE *words, const char *key, const char *value)
{
    if (value)
        fprintf(words, "%s=%s%c", key, value, '\0');
}

static int put_application(FILE *words, const struct order *order, int index, const char *port)
{
    const struct info *info = order->infos ? object_from_handle(order->infos[index], OBJECT_INFO) : NULL;
    if (!order->commands[index])
        return error_detail(MPI_ERR_ARG, "command is NULL");
    if (order->counts[index] < 1)
        return error_detail(MPI_ERR_ARG, "maxprocs is %d, but must be positive", order->counts[index]);
    put(words, "program", order->commands[index]);
    for (char *const *word = order->argvs ? order->argvs[index] : NULL; word && *word; word++)
        put(words, "argument", *word);
    fprintf(words, "count=%d%c", order->counts[index], '\0');
    put(words, "env=" PARENT_VARIABLE, port);
    put(words, "env=EXEUNT_INITIAL_ERRHANDLER", info_find(info, "mpi_initial_errhandler"));
    put(words, "host", info_find(info, "host"));
    put(words, "path", info_find(info, "path"));
    const char *folder = info_find(info, "wdir");
    bool is_absolute = folder && folder[0] == '/';
    char *here = is_absolute ? NULL : getcwd(NULL, 0);
    if (!is_absolute && !here)
        return error_detail(MPI_ERR_SPAWN, "cannot find the working folder: %s", strerror(errno));
    if (folder && !is_absolute)
        fprintf(words, "wdir=%s/%s%c", here, folder, '\0');
    else
        put(words, "wdir", folder ? folder : here);
    free(here);
    return MPI_SUCCESS;
}

static int has_ended(void *leader)
{
    const struct process *process = leader;
    return process_is_live(process) ? MPI_SUCCESS : process_explain(process);
}

static struct meeting ask_mpiexec(const char *words, size_t bytes, const char *port,
                                  const struct group *group)
{
    struct answer answer;
    if (bytes > LINK_PAYLOAD_LIMIT)
        return (struct meeting){
            .error = error_detail(MPI_ERR_ARG, "the commands exceed %d bytes", LINK_PAYLOAD_LIMIT)};
    launcher_rpc_call(LINK_SPAWN, words, bytes, &answer);
    if (!answer.subject.world)
        return (struct meeting){.error = error_detail(MPI_ERR_SPAWN, "%.380s", answer.text)};
    struct process *leader = process_get(library_engine, (struct process_id){answer.subject.world, 0});
    struct meeting meeting = port_await_client(port, group, has_ended, leader);
    process_release(leader);
    return meeting;
}

static struct meeting start_world(const struct order *order, const struct group *group)
{
    if (order->count < 1 || !order->commands || !order->counts)
        return (struct meeting){.error = error_detail(MPI_ERR_ARG, "no command is given")};
    char port[MPI_MAX_PORT_NAME], *words = NULL;
    size_t bytes = 0;
    FILE *stream = open_memstream(&words, &bytes);
    if (!stream)
        return (struct meeting){.error = MPI_ERR_NO_MEM};
    port_open(port);
    struct meeting meeting = {0};
    for (int index = 0; index < order->count && !meeting.error; index++)
        meeting.error = put_application(stream, order, index, port);
    fclose(stream);
    if (!meeting.error)
        meeting = (home.link >= 0 ? ask_mpiexec : singleton_spawn)(words, bytes, port, group);
    port_close(port);
    free(words);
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
    home_tell((struct link_message){.type = LINK_NO_PARENT}, NULL, 0);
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
    const char *port = getenv(PARENT_VARIABLE);
    struct comm *parent = NULL;
    if (!port || home.link < 0)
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
