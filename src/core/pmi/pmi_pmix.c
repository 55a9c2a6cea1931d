/* pmi.h for launchers that speak PMIx, such as srun and prterun. The connection lasts only until the
 * addresses are exchanged, since those launchers kill a job when a connected process dies. */
#include "base/clock.h"
#include "base/compiler.h"
#include "base/settings.h"
#include "core/pmi/host_leader.h"
#include "core/pmi/key_value_store.h"
#include "core/pmi/local_host.h"
#include "core/pmi/pmi_ops.h"
#include "core/pmi/pmix_loader.h"
#include "core/pmi/private_mpiexec.h"
#include "core/pmi/rank_ancestor.h"
#include "core/runtime/error_detail.h"

#include <mpi.h>
#include <sodium.h>

#define SECRET_KEY "exeunt.secret"
#define VOTE_KEY "exeunt.vote"
#define ADDRESS_KEY "exeunt.card"

static pmix_proc_t self;

static bool is_present(void)
{
    return getenv("PMIX_NAMESPACE") && getenv("PMIX_RANK");
}

static int explain_status(const char *what, pmix_status_t status)
{
    return error_detail(MPI_ERR_OTHER, "%s through PMIx: %s", what, libpmix.Error_string(status));
}

/* NULL if there is none. The caller releases it. */
static pmix_value_t *get_value(pmix_rank_t rank, const char *key)
{
    pmix_proc_t owner = self;
    pmix_value_t *value = NULL;
    owner.rank = rank;
    return libpmix.Get(&owner, key, NULL, 0, &value) == PMIX_SUCCESS ? value : NULL;
}

static void release_value(pmix_value_t *value)
{
    libpmix.Value_destruct(value);
    free(value);
}

static uint32_t get_number(pmix_rank_t rank, const char *key, uint32_t otherwise)
{
    pmix_value_t *value = get_value(rank, key);
    if (!value)
        return otherwise;
    uint32_t number = value->type == PMIX_UINT16 ? value->data.uint16 : value->data.uint32;
    release_value(value);
    return number;
}

static pmix_status_t get_bytes(pmix_rank_t rank, const char *key, void *bytes, size_t length)
{
    pmix_value_t *value = get_value(rank, key);
    if (!value)
        return PMIX_ERR_NOT_FOUND;
    bool fits = value->type == PMIX_BYTE_OBJECT && value->data.bo.size == length;
    if (fits)
        memcpy(bytes, value->data.bo.bytes, length);
    release_value(value);
    return fits ? PMIX_SUCCESS : PMIX_ERR_NOT_FOUND;
}

/* Publishes the bytes, unless they are NULL, and waits for every rank. */
static pmix_status_t put_and_pmix_fence(const char *key, const void *bytes, size_t length)
{
    pmix_value_t value = {.type = PMIX_BYTE_OBJECT, .data.bo = {.bytes = (char *)bytes, .size = length}};
    pmix_status_t status = bytes ? libpmix.Put(PMIX_GLOBAL, key, &value) : PMIX_SUCCESS;
    if (status == PMIX_SUCCESS)
        status = libpmix.Commit();
    if (status != PMIX_SUCCESS)
        return status;
    /* PMIx takes whole seconds, and 0 for no limit. */
    int seconds = settings.launch_timeout == NEVER ? 0 : (int)(settings.launch_timeout / SECOND) + 1;
    pmix_info_t options[2];
    libpmix.Info_load(&options[0], PMIX_COLLECT_DATA, &(bool){true}, PMIX_BOOL);
    libpmix.Info_load(&options[1], PMIX_TIMEOUT, &seconds, PMIX_INT);
    return libpmix.Fence(NULL, 0, options, array_length(options));
}

/* PMIx gives a job no secret, so rank 0 draws the world's id and key. */
static int agree_on_world(struct launch_info *info)
{
    struct world_secret secret;
    randombytes_buf(&secret, sizeof secret);
    pmix_status_t status = put_and_pmix_fence(SECRET_KEY, self.rank == 0 ? &secret : NULL, sizeof secret);
    if (status == PMIX_SUCCESS)
        status = get_bytes(0, SECRET_KEY, &secret, sizeof secret);
    if (status == PMIX_ERR_TIMEOUT)
        return explain_status("not every rank has called MPI_Init", status);
    if (status != PMIX_SUCCESS)
        return explain_status("cannot get the job's key", status);
    launch_info_take_secret(info, &secret);
    host_leader_join();
    return MPI_SUCCESS;
}

static int connect_to_server(struct launch_info *info)
{
    /* The server would take this process for the rank, and it would wait for the others in vain. */
    if (rank_ancestor_has_same("PMIX_NAMESPACE"))
        return PMI_NOT_A_RANK;
    info->prefixes_rank = true;
    info->may_be_bound = true;
    int error = libpmix_load();
    if (error)
        return error;
    pmix_status_t status = libpmix.Init(&self, NULL, 0);
    if (status != PMIX_SUCCESS)
        return explain_status("cannot reach the launcher", status);
    info->self.rank = self.rank;
    info->size = get_number(PMIX_RANK_WILDCARD, PMIX_JOB_SIZE, 1);
    info->local_size = get_number(PMIX_RANK_WILDCARD, PMIX_LOCAL_SIZE, 1);
    info->universe_size = get_number(PMIX_RANK_WILDCARD, PMIX_UNIV_SIZE, info->size);
    info->appnum = (int)get_number(self.rank, PMIX_APPNUM, 0);
    info->may_span_hosts = info->local_size < info->size;
    error = agree_on_world(info);
    return error ? error : local_host_describe(info);
}

static int get_vote(uint32_t rank, void *value, size_t bytes)
{
    return get_bytes(rank, VOTE_KEY, value, bytes);
}

static int get_address(uint32_t rank, void *value, size_t bytes)
{
    return get_bytes(rank, ADDRESS_KEY, value, bytes);
}

static int vote(uint32_t numbers[PMI_VOTE_NUMBERS])
{
    pmix_status_t status = put_and_pmix_fence(VOTE_KEY, numbers, PMI_VOTE_NUMBERS * sizeof *numbers);
    if (status == PMIX_SUCCESS)
        status = kvs_count_votes(get_vote, numbers);
    return status == PMIX_SUCCESS ? MPI_SUCCESS : explain_status("cannot agree on a network", status);
}

static int exchange_addresses(const struct link_process_address *own, const struct address_table **table)
{
    pmix_status_t status = put_and_pmix_fence(ADDRESS_KEY, own, sizeof *own);
    if (status == PMIX_SUCCESS)
        status = kvs_read_addresses(get_address, table);
    if (status != PMIX_SUCCESS)
        return explain_status("cannot exchange addresses", status);
    libpmix.Finalize(NULL, 0);
    return MPI_SUCCESS;
}

static void abort_job(int status)
{
    if (libpmix.Init(&self, NULL, 0) == PMIX_SUCCESS)
        libpmix.Abort(status, "a rank has gone silent", NULL, 0);
}

const struct pmi_ops pmi_pmix = {
    .is_present = is_present,
    .connect = connect_to_server,
    .vote = vote,
    .exchange_addresses = exchange_addresses,
    .spawn = private_mpiexec_spawn,
    .abort_job = abort_job,
};
