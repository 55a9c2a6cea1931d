/* pmi.h for launchers that speak PMI-1 on the descriptor PMI_FD: Hydra, and srun --mpi=pmi2.
 *
 * Hydra kills the job when a process exits without having finalized the protocol, and a process that has
 * finalized it cannot abort the job. So a rank finalizes once it is certain to have no frozen peer to kill.
 */
#include "base/clock.h"
#include "base/compiler.h"
#include "base/host_identity.h"
#include "base/settings.h"
#include "core/pmi/host_leader.h"
#include "core/pmi/key_value_store.h"
#include "core/pmi/local_host.h"
#include "core/pmi/pmi1_wire.h"
#include "core/pmi/pmi_ops.h"
#include "core/pmi/private_mpiexec.h"
#include "core/runtime/error_detail.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <mpi.h>
#include <poll.h>
#include <pthread.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* How long a process that terminates waits for a launcher that is stuck. */
#define LAST_ANSWER_TIMEOUT (2 * SECOND)
/* Hydra says nothing at an abort, and drops the output that it has not passed on. So another rank gets this
 * long to name the cause. */
enum { ABORT_DELAY_MILLISECONDS = 250 };
enum { MAX_VALUE_BYTES = PMI_VOTE_NUMBERS * sizeof(uint32_t), STORE_NAME_BYTES = 257 };
_Static_assert(sizeof(struct link_process_address) <= MAX_VALUE_BYTES, "an address must fit a value");

static int server = -1;
static char store_name[STORE_NAME_BYTES];
static pthread_mutex_t last_request_mutex = PTHREAD_MUTEX_INITIALIZER;
static bool is_finalized; /* under the mutex */

/* -1 if the variable holds no such number. */
static int read_variable(const char *name)
{
    const char *text = getenv(name);
    char *end = NULL;
    long number = text ? strtol(text, &end, 10) : -1;
    return number >= 0 && number <= INT_MAX && end != text && !*end ? (int)number : -1;
}

/* A rank's children have the variable but not the descriptor, and may have opened another with its number. */
static bool is_inherited_socket_pair(int descriptor)
{
    struct sockaddr_un peer = {0};
    socklen_t peer_bytes = sizeof peer;
    struct ucred creator;
    return fcntl(descriptor, F_GETFD) == 0 &&
           getpeername(descriptor, (struct sockaddr *)&peer, &peer_bytes) == 0 &&
           peer.sun_family == AF_UNIX && peer_bytes == sizeof peer.sun_family &&
           getsockopt(descriptor, SOL_SOCKET, SO_PEERCRED, &creator, &(socklen_t){sizeof creator}) == 0 &&
           creator.pid != getpid();
}

static bool is_present(void)
{
    int descriptor = read_variable("PMI_FD");
    return server >= 0 || (descriptor >= 0 && is_inherited_socket_pair(descriptor));
}

static int64_t launch_deadline(void)
{
    return settings.launch_timeout == NEVER ? NEVER : clock_now() + settings.launch_timeout;
}

static int explain(int error, const char *request, const struct pmi1_line *answer)
{
    int command_length = (int)strcspn(request, " "); /* the rest may be the job's key */
    if (error == EPROTO)
        return error_detail(MPI_ERR_OTHER, "the launcher has answered PMI's %.*s with '%.60s'",
                            command_length, request, answer->text);
    return error_detail(MPI_ERR_OTHER, "the launcher has not answered PMI's %.*s: %s", command_length,
                        request, strerror(error));
}

static int call(const char *request, const char *command, struct pmi1_line *answer)
{
    int error = pmi1_call(server, request, command, launch_deadline(), answer);
    return error ? explain(error, request, answer) : MPI_SUCCESS;
}

static int barrier(void)
{
    static const char request[] = "cmd=barrier_in";
    struct pmi1_line answer;
    int error = pmi1_call(server, request, "barrier_out", launch_deadline(), &answer);
    if (error == ETIMEDOUT)
        return error_detail(MPI_ERR_OTHER,
                            "not every rank has called MPI_Init within EXEUNT_LAUNCH_TIMEOUT (%s)",
                            setting_text(setting_find("launch-timeout")));
    return error ? explain(error, request, &answer) : MPI_SUCCESS;
}

static int put(const char *name, uint32_t rank, const void *bytes, size_t count)
{
    char value[2 * MAX_VALUE_BYTES + 1];
    sodium_bin2hex(value, sizeof value, bytes, count);
    struct pmi1_line request, answer;
    snprintf(request.text, sizeof request.text, "cmd=put kvsname=%s key=exeunt-%s-%u value=%s", store_name,
             name, rank, value);
    return call(request.text, "put_result", &answer);
}

static int get(const char *name, uint32_t rank, void *bytes, size_t count)
{
    struct pmi1_line request, answer;
    snprintf(request.text, sizeof request.text, "cmd=get kvsname=%s key=exeunt-%s-%u", store_name, name,
             rank);
    int error = call(request.text, "get_result", &answer);
    if (error)
        return error;
    size_t length = 0;
    const char *value = pmi1_find(&answer, "value", &length);
    if (!value || length != 2 * count || sodium_hex2bin(bytes, count, value, length, NULL, NULL, NULL) != 0)
        return error_detail(MPI_ERR_OTHER, "the launcher has cut or changed the %s of rank %u", name, rank);
    return MPI_SUCCESS;
}

static int publish(const char *name, const void *own, size_t bytes)
{
    int error = put(name, (uint32_t)launch_info->self.rank, own, bytes);
    return error ? error : barrier();
}

static int get_host(uint32_t rank, void *value, size_t bytes)
{
    return get("host", rank, value, bytes);
}

static int get_vote(uint32_t rank, void *value, size_t bytes)
{
    return get("vote", rank, value, bytes);
}

static int get_address(uint32_t rank, void *value, size_t bytes)
{
    return get("address", rank, value, bytes);
}

static int ask_about_job(struct launch_info *info)
{
    struct pmi1_line answer;
    int error = call("cmd=get_my_kvsname", "my_kvsname", &answer);
    if (error)
        return error;
    size_t length = 0;
    const char *name = pmi1_find(&answer, "kvsname", &length);
    snprintf(store_name, sizeof store_name, "%.*s", (int)length, name ? name : "");

    /* Each of these is -1 if the launcher does not know it. */
    error = call("cmd=get_appnum", "appnum", &answer);
    if (error)
        return error;
    long appnum = pmi1_number(&answer, "appnum", -1);
    info->appnum = appnum < 0 ? 0 : (int)appnum;
    error = call("cmd=get_universe_size", "universe_size", &answer);
    if (error)
        return error;
    long universe_size = pmi1_number(&answer, "size", -1);
    info->universe_size = universe_size > info->size ? (uint32_t)universe_size : info->size;
    return MPI_SUCCESS;
}

static int count_local_ranks(struct launch_info *info)
{
    uint64_t own = host_identity("");
    host_leader_join();
    int error = publish("host", &own, sizeof own);
    if (!error)
        error = kvs_count_local_ranks(get_host, own, &info->local_size);
    info->may_span_hosts = info->local_size < info->size;
    return error;
}

/* PMI gives a job no secret, so rank 0 draws the world's id and key. */
static int agree_on_world(struct launch_info *info)
{
    struct world_secret secret;
    randombytes_buf(&secret, sizeof secret);
    int error = info->self.rank == 0 ? put("secret", 0, &secret, sizeof secret) : MPI_SUCCESS;
    if (!error)
        error = barrier();
    if (!error)
        error = get("secret", 0, &secret, sizeof secret);
    launch_info_take_secret(info, &secret);
    return error;
}

static int connect_to_server(struct launch_info *info)
{
    static const char request[] = "cmd=init pmi_version=1 pmi_subversion=1";
    int descriptor = read_variable("PMI_FD"), rank = read_variable("PMI_RANK"),
        size = read_variable("PMI_SIZE");
    if (rank < 0 || rank >= size)
        return error_detail(MPI_ERR_OTHER, "PMI_FD is set, but PMI_RANK and PMI_SIZE do not name a rank");
    struct pmi1_line answer;
    int error = pmi1_call(descriptor, request, "response_to_init", launch_deadline(), &answer);
    if (error == EPIPE) /* an earlier program of this rank has finalized */
        return PMI_CANNOT_JOIN;
    if (error)
        return explain(error, request, &answer);
    server = descriptor;
    fcntl(server, F_SETFD, FD_CLOEXEC);
    info->prefixes_rank = true;
    info->may_be_bound = true;
    info->self.rank = (uint32_t)rank;
    info->size = (uint32_t)size;
    error = ask_about_job(info);
    if (!error)
        error = agree_on_world(info);
    if (!error)
        error = count_local_ranks(info);
    return error ? error : local_host_describe(info);
}

static int vote(uint32_t numbers[PMI_VOTE_NUMBERS])
{
    int error = publish("vote", numbers, MAX_VALUE_BYTES);
    return error ? error : kvs_count_votes(get_vote, numbers);
}

/* Hydra kills the job if it cannot deliver the answer, so that is waited for. */
static void finalize(void)
{
    struct pmi1_line answer;
    pthread_mutex_lock(&last_request_mutex);
    if (!is_finalized)
        pmi1_call(server, "cmd=finalize", "finalize_ack", clock_now() + LAST_ANSWER_TIMEOUT, &answer);
    is_finalized = true;
    pthread_mutex_unlock(&last_request_mutex);
}

static int exchange_addresses(const struct link_process_address *own, const struct address_table **table)
{
    int error = publish("address", own, sizeof *own);
    if (!error)
        error = kvs_read_addresses(get_address, table);
    /* No death is then the launcher's concern. */
    if (!error && settings.on_failure == ON_FAILURE_CONTINUE)
        finalize();
    return error;
}

static void report_finalized(bool has_passed_barrier)
{
    if (has_passed_barrier)
        finalize();
}

static void report_leaving(UNUSED enum termination_cause cause, UNUSED int status,
                           UNUSED const struct process_span *scope, UNUSED size_t count)
{
    finalize();
}

static void report_terminated(const struct termination *termination, UNUSED bool everyone)
{
    if (!termination_needs_fence(termination->cause))
        finalize();
}

/* It has no answer. The wait keeps Hydra from seeing this process exit first, and reporting that instead. */
static void abort_job(int status)
{
    struct pmi1_line request, answer;
    snprintf(request.text, sizeof request.text, "cmd=abort exitcode=%d", status);
    poll(NULL, 0, ABORT_DELAY_MILLISECONDS);
    pthread_mutex_lock(&last_request_mutex);
    if (!is_finalized)
        pmi1_call(server, request.text, "", clock_now() + LAST_ANSWER_TIMEOUT, &answer);
    is_finalized = true;
    pthread_mutex_unlock(&last_request_mutex);
}

const struct pmi_ops pmi_pmi1 = {
    .is_present = is_present,
    .connect = connect_to_server,
    .vote = vote,
    .exchange_addresses = exchange_addresses,
    .spawn = private_mpiexec_spawn,
    .report_finalized = report_finalized,
    .report_leaving = report_leaving,
    .report_terminated = report_terminated,
    .abort_job = abort_job,
};
