#include "core/pmi/pmix_client.h"

#include "base/clock.h"
#include "base/settings.h"
#include "core/runtime/error_detail.h"

#include <mpi.h>
#include <pmix.h>
#include <sodium.h>

#define SECRET_KEY "exeunt.secret"
#define CARD_KEY "exeunt.card"

static pmix_proc_t self;

bool pmix_client_is_present(void)
{
    return getenv("PMIX_NAMESPACE") && getenv("PMIX_RANK");
}

static int explain(const char *what, pmix_status_t status)
{
    return error_detail(MPI_ERR_OTHER, "%s through PMIx: %s", what, PMIx_Error_string(status));
}

static pmix_value_t *fetch(pmix_rank_t rank, const char *key)
{
    pmix_proc_t owner = self;
    pmix_value_t *value = NULL;
    owner.rank = rank;
    return PMIx_Get(&owner, key, NULL, 0, &value) == PMIX_SUCCESS ? value : NULL;
}

static uint32_t fetch_number(pmix_rank_t rank, const char *key, uint32_t otherwise)
{
    pmix_value_t *value = fetch(rank, key);
    if (!value)
        return otherwise;
    uint32_t number = value->type == PMIX_UINT16 ? value->data.uint16 : value->data.uint32;
    PMIX_VALUE_RELEASE(value);
    return number;
}

static bool fetch_bytes(pmix_rank_t rank, const char *key, void *bytes, size_t length)
{
    pmix_value_t *value = fetch(rank, key);
    if (!value)
        return false;
    bool fits = value->type == PMIX_BYTE_OBJECT && value->data.bo.size == length;
    if (fits)
        memcpy(bytes, value->data.bo.bytes, length);
    PMIX_VALUE_RELEASE(value);
    return fits;
}

/* Publishes the bytes, if there are any, and waits for every rank. */
static pmix_status_t share(const char *key, const void *bytes, size_t length)
{
    pmix_value_t value = {.type = PMIX_BYTE_OBJECT, .data.bo = {(char *)bytes, length}};
    pmix_status_t status = bytes ? PMIx_Put(PMIX_GLOBAL, key, &value) : PMIX_SUCCESS;
    if (status == PMIX_SUCCESS)
        status = PMIx_Commit();
    pmix_info_t options[2];
    int seconds = settings.launch_timeout == NEVER ? 0 : (int)(settings.launch_timeout / SECOND) + 1;
    PMIx_Info_load(&options[0], PMIX_COLLECT_DATA, &(bool){true}, PMIX_BOOL);
    PMIx_Info_load(&options[1], PMIX_TIMEOUT, &seconds, PMIX_INT);
    return status == PMIX_SUCCESS ? PMIx_Fence(NULL, 0, options, 2) : status;
}

int pmix_client_connect(struct link_welcome *welcome)
{
    pmix_status_t status = PMIx_Init(&self, NULL, 0);
    if (status != PMIX_SUCCESS)
        return explain("cannot reach the launcher", status);
    welcome->self.rank = self.rank;
    welcome->size = fetch_number(PMIX_RANK_WILDCARD, PMIX_JOB_SIZE, 1);
    welcome->local_size = fetch_number(PMIX_RANK_WILDCARD, PMIX_LOCAL_SIZE, 1);
    welcome->universe_size = fetch_number(PMIX_RANK_WILDCARD, PMIX_UNIV_SIZE, welcome->size);
    welcome->appnum = fetch_number(self.rank, PMIX_APPNUM, 0);
    welcome->host_index = fetch_number(self.rank, PMIX_NODEID, 0);
    welcome->host_count =
        welcome->local_size < welcome->size ? 2 : 1; /* only whether there are several matters */
    struct {
        uint64_t world;
        struct world_key key;
    } secret;
    randombytes_buf(&secret, sizeof secret);
    status = share(SECRET_KEY, self.rank == 0 ? &secret : NULL, sizeof secret);
    if (status != PMIX_SUCCESS || !fetch_bytes(0, SECRET_KEY, &secret, sizeof secret))
        return explain(status == PMIX_ERR_TIMEOUT ? "not every rank has called MPI_Init"
                                                  : "cannot get the job's key",
                       status ? status : PMIX_ERR_NOT_FOUND);
    welcome->job = welcome->self.world = secret.world | 1;
    welcome->key = secret.key;
    return MPI_SUCCESS;
}

int pmix_client_exchange(const struct link_card *own, struct link_card *all, size_t size)
{
    pmix_status_t status = share(CARD_KEY, own, sizeof *own);
    for (pmix_rank_t rank = 0; status == PMIX_SUCCESS && rank < size; rank++)
        if (!fetch_bytes(rank, CARD_KEY, &all[rank], sizeof *all))
            status = PMIX_ERR_NOT_FOUND;
    if (status != PMIX_SUCCESS)
        return explain("cannot exchange addresses", status);
    PMIx_Finalize(NULL, 0);
    return MPI_SUCCESS;
}

void pmix_client_abort(int status)
{
    if (PMIx_Init(&self, NULL, 0) == PMIX_SUCCESS)
        PMIx_Abort(status, "a rank has gone silent", NULL, 0);
}
