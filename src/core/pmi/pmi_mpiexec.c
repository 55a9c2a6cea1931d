/* pmi.h for Exeunt's own mpiexec: each operation is a message on the link to its agent (base/agent_link.h).
 */
#include "base/agent_link.h"
#include "base/clock.h"
#include "base/fatal.h"
#include "base/fault.h"
#include "base/memory.h"
#include "base/resource_limit.h"
#include "base/settings.h"
#include "core/pmi/mpiexec_rpc.h"
#include "core/pmi/pmi_ops.h"
#include "core/pmi/rank_ancestor.h"
#include "core/pmi/spawn_plan.h"
#include "core/runtime/error_detail.h"
#include "ft/service/event_loop.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static int agent_link = -1;
static struct pmi_handlers handlers;

/* Start-up. */

/* An agent replaces the PMIx variables that it has inherited. So any others come from a launcher that a rank
 * has run, such as srun, and the link is that rank's. */
static bool has_nested_pmix_launcher(void)
{
    const char *name = getenv("PMIX_NAMESPACE");
    return name && (strlen(name) != LINK_PMIX_NAME_DIGITS || name[strspn(name, "0123456789abcdef")]);
}

static bool is_present(void)
{
    const char *variable = getenv(LINK_VARIABLE);
    return variable && variable[0] && !has_nested_pmix_launcher();
}

static int judge_later_program(void)
{
    if (settings.successive_programs && !getenv(LINK_PARENT_VARIABLE))
        return error_detail(MPI_ERR_OTHER,
                            "the earlier MPI program of this rank has not finalized, or mpiexec "
                            "was not given --successive-programs");
    if (settings.on_singleton == ON_SINGLETON_ABORT)
        return error_detail(MPI_ERR_OTHER,
                            "an earlier MPI program has been this rank, so this one cannot join "
                            "the others; give mpiexec --successive-programs");
    return PMI_NOT_A_RANK; /* mpiexec tells the user */
}

/* Returns an explained error, or PMI_NOT_A_RANK. */
static int judge_refusal(enum link_refusal refusal)
{
    if (refusal == LINK_FAILED)
        return error_detail(MPI_ERR_OTHER, "cannot connect to mpiexec: %s",
                            limit_explain(errno, LIMIT_DESCRIPTOR, 0).text);
    if (refusal == LINK_RANK_TAKEN || rank_ancestor_has_same(LINK_VARIABLE))
        return PMI_NOT_A_RANK;
    if (refusal == LINK_RANK_OVER)
        return judge_later_program();
    if (refusal == LINK_UNANSWERED)
        return error_detail(MPI_ERR_OTHER,
                            "mpiexec has refused this rank, as that of an older version of Exeunt "
                            "does; use the mpiexec that came with this library");
    return error_detail(
        MPI_ERR_OTHER,
        "cannot reach mpiexec, which has started this rank: the job has ended, or the rank runs as "
        "another user or in another network namespace, such as that of a container");
}

static int connect_to_agent(struct launch_info *info)
{
    struct link_welcome welcome;
    bool warns_if_over = settings.on_singleton == ON_SINGLETON_WARN && !settings.successive_programs;
    int result = link_connect(&welcome, warns_if_over);
    if (result < 0)
        return judge_refusal(result);
    agent_link = result;
    struct ucred agent = {0};
    getsockopt(agent_link, SOL_SOCKET, SO_PEERCRED, &agent, &(socklen_t){sizeof agent});
    const char *parent_port = getenv(LINK_PARENT_VARIABLE);
    const char *replaced_appnum = getenv(LINK_REPLACEMENT_VARIABLE);
    *info = (struct launch_info){
        .self = welcome.self,
        .key = welcome.key,
        .job = welcome.job,
        .host = welcome.host,
        .host_index = welcome.host_index,
        .size = welcome.size,
        .local_size = welcome.local_size,
        .universe_size = welcome.universe_size,
        .appnum = replaced_appnum ? (int)strtol(replaced_appnum, NULL, 10) : (int)welcome.appnum,
        .is_replacement = parent_port && replaced_appnum,
        .may_be_bound = welcome.is_bound,
        .agent_has_world = welcome.agent_has_world,
        .may_span_hosts = welcome.host_count > 1,
        .parent_port = parent_port ? memory_copy(parent_port, strlen(parent_port) + 1) : NULL,
        .restart_count = welcome.restart_count,
        .had_checkpoint = welcome.had_checkpoint,
        .fired_faults = welcome.fired_faults,
        .launcher_pid = agent.pid,
        .epoch = welcome.epoch,
    };
    snprintf(info->host_name, sizeof info->host_name, "%s", welcome.host_name);
    snprintf(info->listen_address, sizeof info->listen_address, "%s", welcome.address);
    return MPI_SUCCESS;
}

static int vote(uint32_t numbers[PMI_VOTE_NUMBERS])
{
    struct link_vote copy;
    _Static_assert(sizeof copy == PMI_VOTE_NUMBERS * sizeof *numbers, "the link must carry them");
    memcpy(&copy, numbers, sizeof copy);
    if (link_vote(agent_link, &copy)) {
        memcpy(numbers, &copy, sizeof copy);
        return MPI_SUCCESS;
    }
    if (link_means_closed(errno))
        _exit(EXIT_FAILURE); /* mpiexec is terminating the job, and will say why */
    return error_detail(MPI_ERR_OTHER, "cannot agree on a network through mpiexec: %s",
                        limit_explain(errno, LIMIT_DESCRIPTOR, 0).text);
}

static int exchange_addresses(const struct link_process_address *own, const struct address_table **table)
{
    *table = link_exchange(agent_link, own);
    if (*table)
        return MPI_SUCCESS;
    if (link_means_closed(errno))
        _exit(EXIT_FAILURE); /* mpiexec is terminating the job, and will say why */
    return error_detail(MPI_ERR_OTHER, "cannot exchange addresses through mpiexec: %s",
                        limit_explain(errno, errno == EFBIG ? LIMIT_FILE_SIZE : LIMIT_DESCRIPTOR, 0).text);
}

/* What the agent sends. */

/* A handler would make a record of the process, or index a table by its rank. */
static bool can_exist(struct process_id process)
{
    if (process.world == launch_info->self.world)
        return process.rank < launch_info->size;
    return process.rank < UINT32_MAX - 1;
}

static void dispatch_fault_news(const void *payload, size_t bytes)
{
    struct fault_news news;
    if (bytes != sizeof news)
        return;
    memcpy(&news, payload, sizeof news);
    handlers.on_fault_news(&news);
}

static void dispatch_revocation(struct process_id author, const void *payload, size_t bytes)
{
    uint64_t context;
    if (bytes != sizeof context)
        return;
    memcpy(&context, payload, sizeof context);
    handlers.on_revocation(context, author);
}

static void dispatch(const struct link_message *message, const void *payload, size_t bytes, int descriptor)
{
    struct termination termination = {
        .origin = message->subject, .cause = message->cause, .status = message->value};
    switch (message->type) {
    case LINK_TERMINATE:
        handlers.on_terminate(&termination, bytes > 0);
        break;
    case LINK_PEER_TERMINATED:
        if (can_exist(message->subject))
            handlers.on_death(&termination);
        break;
    case LINK_REVOKED:
        dispatch_revocation(message->subject, payload, bytes);
        break;
    case LINK_WARNING:
        handlers.on_warning(message->value);
        break;
    case LINK_FIRED:
        dispatch_fault_news(payload, bytes);
        break;
    case LINK_WAIT_REPORT_REQUEST:
        handlers.on_call_query();
        break;
    case LINK_BLOCKED_QUERY:
        handlers.on_blocked_query(message->value);
        break;
    case LINK_SPAWNED:
    case LINK_NAMED:
    case LINK_ECHO:
    case LINK_KEPT_MEMORY:
        mpiexec_rpc_on_reply(message, payload, bytes, descriptor);
        break;
    default:
        break;
    }
}

static void on_link_readable(UNUSED struct task *task)
{
    for (;;) {
        struct link_message message;
        char payload[MPIEXEC_MAX_REPLY_BYTES];
        size_t bytes = sizeof payload;
        int descriptor;
        enum link_result result = link_receive_descriptor(agent_link, &message, payload, &bytes, &descriptor);
        if (result == LINK_EMPTY)
            return;
        if (result == LINK_RECEIVED)
            dispatch(&message, payload, bytes, descriptor);
        else if (link_means_closed(errno))
            handlers.on_launcher_lost();
        else
            fatal_exit("cannot read from mpiexec: %s", limit_explain(errno, LIMIT_DESCRIPTOR, 0).text);
    }
}

static int listen_to_agent(const struct pmi_handlers *given)
{
    static struct task link_task = {.run = on_link_readable};
    handlers = *given;
    int error = task_watch(&link_task, agent_link);
    if (error)
        return error_detail(MPI_ERR_OTHER, "cannot watch the link to mpiexec: %s",
                            limit_explain(error, LIMIT_DESCRIPTOR, 0).text);
    return MPI_SUCCESS;
}

/* Reports. One that cannot be sent is dropped: the link has closed, which the service thread notices. */

static void send_empty(struct link_message message)
{
    link_send(agent_link, message, NULL, 0);
}

static void report_finalized(bool has_passed_barrier)
{
    send_empty((struct link_message){.type = LINK_FINALIZED, .value = has_passed_barrier ? 1 : 0});
}

static void report_reinitialized(void)
{
    send_empty((struct link_message){.type = LINK_INITIALIZED});
}

static void report_leaving(enum termination_cause cause, int status, const struct process_span *scope,
                           size_t count)
{
    enum { MAX_RANGES = 256 };
    struct link_message message = {.type = LINK_LEAVING, .cause = cause, .value = status};
    struct link_range ranges[MAX_RANGES];
    size_t used = 0;
    for (size_t i = 0; i < count; i++) {
        if (used == MAX_RANGES) {
            link_send(agent_link, message, ranges, sizeof ranges);
            used = 0;
        }
        ranges[used++] =
            (struct link_range){.world = scope[i].world, .first = scope[i].first, .count = scope[i].count};
    }
    link_send(agent_link, message, ranges, used * sizeof *ranges);
}

static void report_terminated(const struct termination *termination, bool everyone)
{
    struct link_message message = {.type = LINK_TERMINATED_BY_PEER,
                                   .cause = (uint16_t)termination->cause,
                                   .value = termination->status,
                                   .subject = termination->origin};
    /* A payload of one byte, whatever it holds, means everyone. */
    link_send(agent_link, message, "", everyone ? 1 : 0);
}

static void report_spared(void)
{
    send_empty((struct link_message){.type = LINK_SPARED});
}

static void report_expelled(void)
{
    send_empty((struct link_message){.type = LINK_EXPELLED});
}

static void report_no_parent(void)
{
    send_empty((struct link_message){.type = LINK_NO_PARENT});
}

static void report_call(const char *text)
{
    link_send(agent_link, (struct link_message){.type = LINK_WAIT_REPORT}, text, strlen(text));
}

static bool report_blocked(const struct blocked_report *report)
{
    size_t bytes = blocked_report_bytes(report);
    return bytes <= LINK_PAYLOAD_LIMIT &&
           link_send(agent_link, (struct link_message){.type = LINK_BLOCKED}, report, bytes);
}

static void report_unblocked(void)
{
    send_empty((struct link_message){.type = LINK_UNBLOCKED});
}

static void report_still_blocked(int round)
{
    send_empty((struct link_message){.type = LINK_STILL_BLOCKED, .value = round});
}

static void report_checkpoint(void)
{
    send_empty((struct link_message){.type = LINK_CHECKPOINT});
}

static void report_event(const struct event *event, const char *name)
{
    struct link_event report = {.time = clock_now() - launch_info->epoch, .event = *event};
    snprintf(report.name, sizeof report.name, "%s", name);
    link_send(agent_link, (struct link_message){.type = LINK_EVENT}, &report, sizeof report);
}

static void report_fault(int index, const char *where)
{
    struct link_fault report = {.time = clock_now() - launch_info->epoch, .host = launch_info->host};
    snprintf(report.where, sizeof report.where, "%s", where);
    link_send(agent_link, (struct link_message){.type = LINK_FAULT, .value = index}, &report, sizeof report);
}

static void report_connection(uint64_t world, enum pmi_connection state)
{
    static const int on_link[] = {[PMI_DISCONNECTED] = LINK_WORLD_DISCONNECTED,
                                  [PMI_CONNECTED] = LINK_WORLD_CONNECTED,
                                  [PMI_DISCONNECTING] = LINK_WORLD_DISCONNECTING};
    struct process_id whole_world = {.world = world, .rank = UINT64_MAX};
    send_empty(
        (struct link_message){.type = LINK_CONNECTION, .value = on_link[state], .subject = whole_world});
}

static void accuse(struct process_id process)
{
    send_empty((struct link_message){.type = LINK_ACCUSE, .subject = process});
}

static void report_resumed(void)
{
    send_empty((struct link_message){.type = LINK_RESUMED});
}

static void forward_revocation(uint64_t context)
{
    if (!link_send(agent_link, (struct link_message){.type = LINK_REVOKED}, &context, sizeof context) &&
        !link_means_closed(errno))
        fatal_exit("cannot tell mpiexec of a revocation: %s", limit_explain(errno, LIMIT_DESCRIPTOR, 0).text);
}

static void explain(const char *text)
{
    link_send(agent_link, (struct link_message){.type = LINK_EXPLAIN}, text, strlen(text));
}

/* Requests. */

static void flush_reports(void)
{
    mpiexec_rpc_call(agent_link, LINK_ECHO, NULL, 0);
}

static int open_kept_memory(uint32_t key, int *descriptor)
{
    struct mpiexec_reply reply = mpiexec_rpc_call(agent_link, LINK_KEPT_MEMORY, &key, sizeof key);
    int agent_error;
    memcpy(&agent_error, reply.text, sizeof agent_error);
    if (agent_error)
        return error_detail(MPI_ERR_OTHER, "mpiexec cannot keep memory for a checkpoint on %s: %s",
                            launch_info->host_name, strerror(agent_error));
    if (reply.descriptor < 0)
        return error_detail(MPI_ERR_OTHER, "cannot take memory for a checkpoint from mpiexec: %s",
                            limit_explain(EMFILE, LIMIT_DESCRIPTOR, 0).text);
    *descriptor = reply.descriptor;
    return MPI_SUCCESS;
}

/* The reply's text is the port, or empty for a refusal. */
static struct mpiexec_reply call_name_service(enum link_type type, const char *name, const char *port)
{
    char payload[2 * MPI_MAX_PORT_NAME];
    int length = snprintf(payload, sizeof payload, "%s%c%s", name, '\0', port);
    return mpiexec_rpc_call(agent_link, type, payload, (size_t)length + 1);
}

static bool publish_name(const char *name, const char *port)
{
    return call_name_service(LINK_PUBLISH, name, port).text[0] != '\0';
}

static bool unpublish_name(const char *name)
{
    return call_name_service(LINK_UNPUBLISH, name, "").text[0] != '\0';
}

static bool lookup_name(const char *name, char *port)
{
    struct mpiexec_reply reply = call_name_service(LINK_LOOKUP, name, "");
    if (!reply.text[0])
        return false;
    snprintf(port, MPI_MAX_PORT_NAME, "%.*s", MPI_MAX_PORT_NAME - 1, reply.text);
    return true;
}

static int request_world(enum link_type type, const void *payload, size_t bytes, uint64_t *world)
{
    struct mpiexec_reply reply = mpiexec_rpc_call(agent_link, type, payload, bytes);
    if (!reply.subject.world)
        return error_detail(MPI_ERR_SPAWN, "%.380s", reply.text);
    *world = reply.subject.world;
    return MPI_SUCCESS;
}

static int spawn(const struct pmi_application *applications, int count, const char *parent_port,
                 struct pmi_spawned *spawned)
{
    struct spawn_plan plan;
    int error = spawn_plan_encode(applications, count, parent_port, &plan);
    if (error)
        return error;
    if (plan.bytes > LINK_PAYLOAD_LIMIT)
        error = error_detail(MPI_ERR_ARG, "the commands exceed %d bytes", LINK_PAYLOAD_LIMIT);
    else
        error = request_world(LINK_SPAWN, plan.words, plan.bytes, &spawned->world);
    free(plan.words);
    return error;
}

static int replace(const struct process_id *terminated, int count, const char *parent_port,
                   struct pmi_spawned *spawned)
{
    enum { MAX_REPLACEMENTS = 4000 };
    _Static_assert(sizeof(struct link_replace) + MAX_REPLACEMENTS * sizeof *terminated <= LINK_PAYLOAD_LIMIT,
                   "a request must fit one message");
    _Static_assert(LINK_PORT_BYTES >= MPI_MAX_PORT_NAME, "a port must fit a request");
    if (count > MAX_REPLACEMENTS)
        return error_detail(MPI_ERR_SPAWN, "%d processes have terminated, but at most %d can be replaced",
                            count, MAX_REPLACEMENTS);
    size_t list_bytes = (size_t)count * sizeof *terminated;
    struct link_replace *request = memory_zeroed(1, sizeof *request + list_bytes);
    snprintf(request->port, sizeof request->port, "%s", parent_port);
    memcpy(request + 1, terminated, list_bytes);
    int error = request_world(LINK_REPLACE, request, sizeof *request + list_bytes, &spawned->world);
    free(request);
    return error;
}

static void discard_replacements(uint64_t world)
{
    send_empty((struct link_message){.type = LINK_DISCARD, .subject.world = world});
}

const struct pmi_ops pmi_mpiexec = {
    .is_present = is_present,
    .connect = connect_to_agent,
    .vote = vote,
    .exchange_addresses = exchange_addresses,
    .spawn = spawn,
    .features = {.gives_verdict = true,
                 .reports_deaths = true,
                 .settles_partitions = true,
                 .enforces_quit_grace = true,
                 .relays_faults = true,
                 .restarts_job = true,
                 .detects_deadlocks = true,
                 .keeps_event_log = true,
                 .starts_replacements = true,
                 .keeps_memory = true,
                 .keeps_names = true},
    .listen = listen_to_agent,
    .report_finalized = report_finalized,
    .report_reinitialized = report_reinitialized,
    .report_leaving = report_leaving,
    .report_terminated = report_terminated,
    .report_spared = report_spared,
    .report_expelled = report_expelled,
    .report_no_parent = report_no_parent,
    .report_call = report_call,
    .report_blocked = report_blocked,
    .report_unblocked = report_unblocked,
    .report_still_blocked = report_still_blocked,
    .report_checkpoint = report_checkpoint,
    .report_event = report_event,
    .report_fault = report_fault,
    .report_connection = report_connection,
    .accuse = accuse,
    .report_resumed = report_resumed,
    .forward_revocation = forward_revocation,
    .explain = explain,
    .flush_reports = flush_reports,
    .open_kept_memory = open_kept_memory,
    .publish_name = publish_name,
    .unpublish_name = unpublish_name,
    .lookup_name = lookup_name,
    .replace = replace,
    .discard_replacements = discard_replacements,
};
