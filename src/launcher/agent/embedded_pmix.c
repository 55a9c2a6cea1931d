#include "launcher/agent/embedded_pmix.h"

#include "base/listen_address.h"
#include "base/memory.h"
#include "base/resource_limit.h"
#include "base/settings.h"
#include "base/thread.h"
#include "launcher/agent/host_topology.h"
#include "launcher/agent/openmpi_support.h"
#include "launcher/agent/rank_stdio.h"
#include "launcher/common/process_setup.h"
#include "launcher/common/text.h"

#include <errno.h>
#include <pmix.h>
#include <pmix_server.h>
#include <pthread.h>
#include <utlist.h>

enum { SERVER_DESCRIPTORS = 16 };

/* A request from the server's thread, on its way to the agent's. */
struct pmix_upcall {
    pmix_proc_t process;
    uint64_t world;
    enum { UPCALL_CONNECTED, UPCALL_FINALIZED, UPCALL_ABORT, UPCALL_FENCE, UPCALL_LOG } kind;
    int status; /* of an abort; for a connection, the errno value with which making the folder has failed */
    struct byte_buffer data;
    pmix_modex_cbfunc_t fence_done;
    pmix_op_cbfunc_t log_done;
    void *cookie;
    struct pmix_upcall *next;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct pmix_upcall *upcalls;     /* under the mutex */
static struct pmix_upcall *pmix_fences; /* that wait for the other hosts */
static ev_async wakeup;
static bool is_serving;

static void post(struct pmix_upcall upcall)
{
    struct pmix_upcall *copy = memory_copy(&upcall, sizeof upcall);
    pthread_mutex_lock(&mutex);
    LL_APPEND(upcalls, copy);
    pthread_mutex_unlock(&mutex);
    ev_async_send(EV_DEFAULT, &wakeup);
}

static pmix_status_t on_connected(const pmix_proc_t *process, UNUSED void *object,
                                  UNUSED pmix_op_cbfunc_t done, UNUSED void *cookie)
{
    post((struct pmix_upcall){
        .process = *process, .kind = UPCALL_CONNECTED, .status = openmpi_support_make_folder()});
    return PMIX_OPERATION_SUCCEEDED;
}

static pmix_status_t on_finalized(const pmix_proc_t *process, UNUSED void *object,
                                  UNUSED pmix_op_cbfunc_t done, UNUSED void *cookie)
{
    post((struct pmix_upcall){.process = *process, .kind = UPCALL_FINALIZED});
    return PMIX_OPERATION_SUCCEEDED;
}

/* It gets no answer, since the caller is about to be terminated. */
static pmix_status_t on_abort(const pmix_proc_t *process, UNUSED void *object, int status,
                              UNUSED const char text[], UNUSED pmix_proc_t victims[], UNUSED size_t count,
                              UNUSED pmix_op_cbfunc_t done, UNUSED void *cookie)
{
    post((struct pmix_upcall){.process = *process, .kind = UPCALL_ABORT, .status = status});
    return PMIX_SUCCESS;
}

static pmix_status_t on_fence(const pmix_proc_t members[], size_t count, UNUSED const pmix_info_t options[],
                              UNUSED size_t option_count, char *data, size_t bytes, pmix_modex_cbfunc_t done,
                              void *cookie)
{
    if (count != 1 || members[0].rank != PMIX_RANK_WILDCARD)
        return PMIX_ERR_NOT_SUPPORTED;
    struct pmix_upcall upcall = {
        .process = members[0], .kind = UPCALL_FENCE, .fence_done = done, .cookie = cookie};
    byte_buffer_append(&upcall.data, data, bytes);
    post(upcall);
    return PMIX_SUCCESS;
}

/* Open MPI prints its error messages so. */
static void on_log(const pmix_proc_t *process, const pmix_info_t entries[], size_t count,
                   UNUSED const pmix_info_t options[], UNUSED size_t option_count, pmix_op_cbfunc_t done,
                   void *cookie)
{
    struct pmix_upcall upcall = {.process = *process, .kind = UPCALL_LOG, .log_done = done, .cookie = cookie};
    for (const pmix_info_t *entry = entries; entry < entries + count; entry++) {
        const char *text = entry->value.type == PMIX_STRING ? entry->value.data.string : NULL;
        if (!text || !text[0] || !PMIX_CHECK_KEY(entry, PMIX_LOG_STDERR))
            continue;
        size_t length = strlen(text);
        byte_buffer_append(&upcall.data, text, length);
        if (text[length - 1] != '\n')
            byte_buffer_append(&upcall.data, "\n", 1);
    }
    post(upcall);
}

static void print_log(struct process_id client, struct pmix_upcall *upcall)
{
    size_t bytes = upcall->data.length;
    if (bytes)
        rank_stdio_print_error(client, upcall->data.data, bytes);
    byte_buffer_clear(&upcall->data);
    if (upcall->log_done)
        upcall->log_done(bytes ? PMIX_SUCCESS : PMIX_ERR_NOT_SUPPORTED, upcall->cookie);
}

static void report_for_client(struct process_id client, struct link_message message, const char *text)
{
    agent_send((struct agent_message){.type = AGENT_FROM_RANK, .rank = client, .link = message}, text,
               strlen(text));
}

static void report_fatal_error(struct process_id client, const char *text)
{
    report_for_client(client, (struct link_message){.type = LINK_EXPLAIN}, text);
    report_for_client(
        client,
        (struct link_message){.type = LINK_LEAVING, .cause = TERMINATION_FATAL_ERROR, .value = EXIT_FAILURE},
        "");
}

/* Otherwise mpiexec would take the ranks for programs without MPI, whose exits concern no other. */
static void report_connection(struct process_id client, bool is_connected)
{
    struct local_rank *child = agent.children;
    while (child && (child->id.world != client.world || child->id.rank != client.rank))
        child = child->next;
    if (!child || child->state != LOCAL_RANK_STARTED)
        return;
    child->is_pmix_client = is_connected;
    if (is_connected)
        report_for_client(client, (struct link_message){.type = LINK_HELLO}, "");
    else
        report_for_client(client, (struct link_message){.type = LINK_FINALIZED, .value = 1}, "");
}

static void report_no_folder(struct process_id client, int error)
{
    char *text = text_format("cannot make the folder %s and record it in --journal-dir: %s",
                             openmpi_support_folder(), strerror(error));
    report_fatal_error(client, text);
    free(text);
}

static void handle_upcall(struct pmix_upcall *upcall)
{
    const struct local_world *world = agent.worlds;
    while (world && strcmp(world->pmix_name, upcall->process.nspace) != 0)
        world = world->next;
    upcall->world = world ? world->id : 0;
    struct process_id client = {upcall->world, upcall->process.rank};
    switch (upcall->kind) {
    case UPCALL_CONNECTED:
        report_connection(client, true);
        if (upcall->status)
            report_no_folder(client, upcall->status);
        break;
    case UPCALL_FINALIZED:
        report_connection(client, false);
        break;
    case UPCALL_ABORT:
        report_for_client(
            client,
            (struct link_message){.type = LINK_LEAVING, .cause = TERMINATION_ABORT, .value = upcall->status},
            "");
        break;
    case UPCALL_LOG:
        print_log(client, upcall);
        break;
    case UPCALL_FENCE:
        agent_send((struct agent_message){.type = AGENT_PMIX_FENCE_ENTERED, .rank = client},
                   upcall->data.data, upcall->data.length);
        byte_buffer_clear(&upcall->data);
        LL_APPEND(pmix_fences, upcall);
        return;
    }
    free(upcall);
}

static void take_upcalls(UNUSED struct ev_loop *loop, UNUSED ev_async *watcher, UNUSED int events)
{
    pthread_mutex_lock(&mutex);
    struct pmix_upcall *list = upcalls, *upcall, *next;
    upcalls = NULL;
    pthread_mutex_unlock(&mutex);
    LL_FOREACH_SAFE (list, upcall, next)
        handle_upcall(upcall);
}

void embedded_pmix_on_exit(struct local_rank *child, struct exit_report report)
{
    take_upcalls(EV_DEFAULT, &wakeup, EV_ASYNC);
    /* The server tells nobody of a death, so the other clients would wait for this one for ever. */
    bool has_failed =
        child->is_pmix_client && child->state == LOCAL_RANK_STARTED && report.cause != TERMINATION_IN_SCOPE;
    if (has_failed && settings.on_failure == ON_FAILURE_CONTINUE)
        report_fatal_error(child->id,
                           "it has ended without MPI_Finalize, and --on-failure continue cannot tell "
                           "the other ranks, since they do not use Exeunt's library");
}

void embedded_pmix_finish_fence(uint64_t world, bool succeeded, const char *data, size_t bytes)
{
    struct pmix_upcall *fence;
    LL_SEARCH_SCALAR(pmix_fences, fence, world, world);
    if (!fence)
        return;
    LL_DELETE(pmix_fences, fence);
    char *copy = bytes ? memory_copy(data, bytes) : NULL;
    fence->fence_done(succeeded ? PMIX_SUCCESS : PMIX_ERR_UNREACH, copy, bytes, fence->cookie, free, copy);
    free(fence);
}

static void *do_nothing(void *argument)
{
    return argument;
}

/* PMIx does not pass on the system's error, so this finds out whether a thread is what it lacks. */
static char *explain_failure(pmix_status_t status)
{
    int error = thread_start("mpiexec-probe", do_nothing, NULL);
    if (error)
        return text_format("cannot start a thread for the PMIx server: %s", thread_explain(error).text);
    return text_format("cannot start the PMIx server: %s", PMIx_Error_string(status));
}

char *embedded_pmix_start(void)
{
    static pmix_server_module_t module = {.client_connected = on_connected,
                                          .client_finalized = on_finalized,
                                          .abort = on_abort,
                                          .fence_nb = on_fence,
                                          .log = on_log};
    static pmix_topology_t topology = {.source = "hwloc"};
    /* PMIx exits or prints when descriptors run out half way. */
    int error = process_check_descriptors(SERVER_DESCRIPTORS);
    if (error)
        return text_format("cannot start the PMIx server: %s",
                           limit_explain(error, LIMIT_DESCRIPTOR, 0).text);
    char address[ADDRESS_TEXT_BYTES];
    error = listen_address_choose("", address);
    if (error == ENODEV)
        return NULL;
    if (error)
        return text_format("cannot list the network interfaces: %s",
                           limit_explain(error, LIMIT_DESCRIPTOR, 0).text);
    openmpi_support_prepare();
    thread_set_default_stack();
    topology.topology = host_topology();
    ev_async_init(&wakeup, take_upcalls);
    ev_async_start(EV_DEFAULT, &wakeup);
    pmix_info_t options[2] = {{.key = PMIX_TOPOLOGY2, .value = {.type = PMIX_TOPO, .data.topo = &topology}}};
    PMIx_Info_load(&options[1], PMIX_HOSTNAME, agent.setup.name, PMIX_STRING);
    /* With this store, no tool support and no shared topology, the server makes no files. */
    setenv("PMIX_MCA_gds", "hash", true);
    pmix_status_t status = PMIx_server_init(&module, options, array_length(options));
    is_serving = status == PMIX_SUCCESS;
    return is_serving ? NULL : explain_failure(status);
}

static void append_item(struct byte_buffer *list, char separator, const char *item)
{
    if (list->length)
        byte_buffer_append(list, &separator, 1);
    byte_buffer_append(list, item, strlen(item));
}

/* Lists the world's hosts between commas, and each one's ranks between semicolons. */
static void describe_layout(const struct local_world *world, struct byte_buffer *hosts,
                            struct byte_buffer *ranks)
{
    /* Not the count in the agent's setup, since a spawn may have added hosts after that. */
    uint32_t last_host = 0;
    for (uint32_t rank = 0; rank < world->setup.size; rank++)
        if (world->hosts[rank] > last_host)
            last_host = world->hosts[rank];
    struct byte_buffer *ranks_by_host = memory_zeroed((size_t)last_host + 1, sizeof *ranks_by_host);
    char text[LINK_HOST_BYTES];
    for (uint32_t rank = 0; rank < world->setup.size; rank++) {
        snprintf(text, sizeof text, "%u", rank);
        append_item(&ranks_by_host[world->hosts[rank]], ',', text);
    }
    for (uint32_t host = 0; host <= last_host; host++) {
        if (!ranks_by_host[host].length)
            continue;
        byte_buffer_append(&ranks_by_host[host], "", 1);
        append_item(ranks, ';', ranks_by_host[host].data);
        byte_buffer_clear(&ranks_by_host[host]);
        /* An agent knows only its own host's name. */
        snprintf(text, sizeof text, "host-%u", host);
        append_item(hosts, ',', host == agent.setup.index ? agent.setup.name : text);
    }
    free(ranks_by_host);
    byte_buffer_append(hosts, "", 1);
    byte_buffer_append(ranks, "", 1);
}

/* For MPI_APPNUM, which a client takes to be 0 if it is missing. */
static void store_appnums(const struct local_world *world, const struct launch_plan *plan)
{
    uint32_t rank = plan->applications[0].count;
    for (uint32_t appnum = 1; appnum < plan->count; appnum++) {
        for (uint32_t end = rank + plan->applications[appnum].count; rank < end; rank++) {
            pmix_proc_t process;
            PMIX_LOAD_PROCID(&process, world->pmix_name, rank);
            if (world->hosts[rank] == agent.setup.index)
                PMIx_Store_internal(&process, PMIX_APPNUM,
                                    &(pmix_value_t){.type = PMIX_UINT32, .data.uint32 = appnum});
        }
    }
}

void embedded_pmix_add_world(struct local_world *world, const struct launch_plan *plan)
{
    if (!is_serving)
        return;
    /* The server believes a client that knows the name, so that comes from the key. */
    uint8_t digest[LINK_PMIX_NAME_DIGITS / 2];
    crypto_generichash(digest, sizeof digest, (const uint8_t *)"pmix", 4, world->setup.key.bytes,
                       sizeof world->setup.key);
    sodium_bin2hex(world->pmix_name, sizeof world->pmix_name, digest, sizeof digest);
    struct byte_buffer hosts = {0}, ranks = {0};
    describe_layout(world, &hosts, &ranks);
    uint32_t local_size = world->local_size;
    char *host_map = NULL, *rank_map = NULL;
    PMIx_generate_regex(hosts.data, &host_map);
    PMIx_generate_ppn(ranks.data, &rank_map);
    pmix_info_t facts[6];
    PMIx_Info_load(&facts[0], PMIX_JOB_SIZE, &world->setup.size, PMIX_UINT32);
    PMIx_Info_load(&facts[1], PMIX_UNIV_SIZE, &world->setup.universe_size, PMIX_UINT32);
    PMIx_Info_load(&facts[2], PMIX_LOCAL_SIZE, &local_size, PMIX_UINT32);
    PMIx_Info_load(&facts[3], PMIX_NODE_MAP, host_map, PMIX_REGEX);
    PMIx_Info_load(&facts[4], PMIX_PROC_MAP, rank_map, PMIX_REGEX);
    PMIx_Info_load(&facts[5], PMIX_TMPDIR, openmpi_support_folder(), PMIX_STRING);
    pmix_nspace_t name;
    PMIX_LOAD_NSPACE(name, world->pmix_name);
    PMIx_server_register_nspace(name, (int)local_size, facts, array_length(facts), NULL, NULL);
    store_appnums(world, plan);
    for (size_t i = 0; i < array_length(facts); i++)
        PMIX_INFO_DESTRUCT(&facts[i]);
    free(host_map);
    free(rank_map);
    byte_buffer_clear(&hosts);
    byte_buffer_clear(&ranks);
}

static void ignore_completion(UNUSED pmix_status_t status, UNUSED void *data)
{
}

void embedded_pmix_remove_world(const struct local_world *world)
{
    if (!world->pmix_name[0])
        return;
    pmix_nspace_t name;
    PMIX_LOAD_NSPACE(name, world->pmix_name);
    /* Unless the job is restarted, the first world goes with the agent. The server must delay neither. */
    if (!world->setup.is_first)
        PMIx_server_deregister_nspace(name, NULL, NULL);
    else if (settings.on_failure == ON_FAILURE_RESTART)
        PMIx_server_deregister_nspace(name, ignore_completion, NULL);
}

void embedded_pmix_add_child(const struct local_rank *child, struct string_list *environment)
{
    if (!child->world->pmix_name[0])
        return;
    pmix_proc_t process;
    char **variables = NULL;
    PMIX_LOAD_PROCID(&process, child->world->pmix_name, (pmix_rank_t)child->id.rank);
    PMIx_server_register_client(&process, geteuid(), getegid(), NULL, NULL, NULL);
    PMIx_server_setup_fork(&process, &variables);
    for (char **variable = variables; variable && *variable; variable++) {
        string_list_assign(environment, *variable);
        free(*variable);
    }
    free(variables);
    openmpi_support_set_variables(environment);
}
