#include "core/dynamic/connect_exchange.h"

#include "base/memory.h"
#include "base/tracepoint.h"
#include "core/coll/coll.h"
#include "core/constructor/all_constructors.h"
#include "core/constructor/failure_handling.h"
#include "core/dynamic/group_encoding.h"
#include "core/engine/engine.h"
#include "core/engine/library_engine.h"
#include "core/progress/progress.h"
#include "core/recovery/revocation.h"
#include "core/runtime/error_detail.h"

#include <assert.h>
#include <stdio.h>
#include <string.h>

static int check_remote_group(const struct group *remote, const struct group *local)
{
    for (int rank = 0; rank < remote->size; rank++)
        if (group_rank_of_id(local, group_member_id(remote, rank)) != MPI_UNDEFINED)
            return error_detail(MPI_ERR_COMM, "%s is in both groups",
                                process_name(group_process(remote, rank)));
    /* The ranks of one world have agreed on a network. */
    for (int rank = group_next_of_other_world(remote, 0); rank < remote->size;
         rank = group_next_of_other_world(remote, rank + 1)) {
        const struct process *member = group_process(remote, rank);
        if (process_is_live(member) && !engine_can_reach(library_engine, &member->contact))
            return error_detail(MPI_ERR_PORT, "%s is on another host; start both jobs with --interface",
                                process_name(member));
    }
    return MPI_SUCCESS;
}

static int make_intercomm(uint64_t id, struct group *remote, struct comm *comm, struct comm **result)
{
    int error = check_remote_group(remote, comm->group);
    if (!error)
        *result = comm_create(id, comm->group, remote, comm);
    trace_point(POINT_MID_CONSTRUCTOR);
    return error;
}

/* What the leader broadcasts first. */
struct exchange_outcome {
    uint64_t id; /* of the intercommunicator */
    uint64_t remote_nonce;
    int error;
    uint32_t group_bytes; /* of the remote group, which is broadcast next */
    char reason[400];
};

/* The leader encodes the group anew, since its members may know other addresses than it does. */
static void *describe_success(const struct connect_exchange *exchange, const struct comm *comm,
                              struct exchange_outcome *outcome, struct group **remote)
{
    const struct connect_message *received = exchange->received;
    /* Both leaders derive the same id, with no further message. */
    static const char label[] = "meeting";
    outcome->id = context_derive(exchange->own_nonce ^ received->header.nonce, label, strlen(label));
    outcome->remote_nonce = received->header.nonce;
    *remote = group_decode(comm->group, received->group, received->group_bytes);
    bool is_one_world = group_next_of_other_world(comm->group, 0) == comm->size;
    size_t bytes;
    void *encoded = group_encode(*remote, is_one_world ? library_engine->self->contact.id.world : 0, &bytes);
    outcome->group_bytes = (uint32_t)bytes;
    return encoded;
}

/* Collective over `comm`. Gives the remote group unless there is an error in the outcome or in the
 * broadcasts, and returns the second kind. The caller releases a group that it gets, also after an error. */
static int broadcast_outcome(const struct connect_exchange *exchange, int root, struct comm *comm,
                             struct exchange_outcome *outcome, struct group **remote)
{
    if (exchange->error && comm->rank != root)
        return exchange->error;
    void *encoded = NULL;
    if (exchange->error) {
        outcome->error = exchange->error;
        snprintf(outcome->reason, sizeof outcome->reason, "%s", error_detail_take(exchange->error));
    } else if (comm->rank == root) {
        encoded = describe_success(exchange, comm, outcome, remote);
    }
    int error = coll_scope_bcast(outcome, sizeof *outcome, root, comm, COLL_LOCAL_GROUP, &coll_blocking);
    if (!error && !outcome->error) {
        if (!encoded)
            encoded = memory_allocate(outcome->group_bytes);
        error = coll_scope_bcast(encoded, outcome->group_bytes, root, comm, COLL_LOCAL_GROUP, &coll_blocking);
        if (!error && !*remote)
            *remote = group_decode(comm->group, encoded, outcome->group_bytes);
    }
    free(encoded);
    return error;
}

/* Has the intercommunicator revoked when a member of either group fails to make it. */
struct exchange_revocations {
    struct comm_part part;
    struct revocation_dependency from_local_group;
    struct revocation_dependency from_remote_group;
};

static void destroy_revocations(struct comm_part *part)
{
    struct exchange_revocations *revocations = container_of(part, struct exchange_revocations, part);
    revocation_remove_dependency(&revocations->from_local_group);
    revocation_remove_dependency(&revocations->from_remote_group);
    free(revocations);
}

static void follow_revocations(struct comm *intercomm, uint64_t exchange_id, uint64_t remote_nonce)
{
    struct exchange_revocations *revocations = memory_zeroed(1, sizeof *revocations);
    revocations->part.destroy = destroy_revocations;
    intercomm->parts[COMM_PART_CONNECT_EXCHANGE] = &revocations->part;
    revocation_add_dependency(&revocations->from_local_group, exchange_id, intercomm->id);
    revocation_add_dependency(&revocations->from_remote_group, remote_nonce, intercomm->id);
}

/* The other leader is told directly as well, since its world may not be connected to this one. */
static void revoke_exchange(const struct connect_exchange *exchange, uint64_t exchange_id)
{
    revocation_announce(exchange_id);
    if (!exchange->own_nonce)
        return;
    revocation_announce(exchange->own_nonce);
    if (exchange->received && !exchange->error) {
        connect_message_revoke(exchange->received->sender, exchange->own_nonce);
        progress_flush(library_progress);
    }
}

uint64_t connect_exchange_next_id(const struct comm *comm)
{
    /* The letter sets it apart from the id of the next child, which is derived from the same count. */
    const uint64_t words[] = {'m', comm->children};
    return context_derive(comm->id, words, sizeof words);
}

int connect_exchange_finish(struct connect_exchange exchange, int root, struct comm *comm,
                            struct comm **result)
{
    uint64_t exchange_id = connect_exchange_next_id(comm);
    /* A failure in the broadcasts revokes only this duplicate, and not the user's communicator. */
    struct comm *duplicate = constructor_duplicate_internal(comm);
    struct exchange_outcome outcome = {0};
    struct group *remote = NULL;
    struct construction construction;
    construction_begin(&construction, comm, duplicate->id);
    int error = broadcast_outcome(&exchange, root, duplicate, &outcome, &remote);
    error = construction_end(&construction, error);
    comm_abandon(duplicate);
    if (outcome.error)
        error = error_detail(outcome.error, "%s", outcome.reason);
    assert(error || remote);
    if (!error)
        error = make_intercomm(outcome.id, remote, comm, result);
    if (error)
        revoke_exchange(&exchange, exchange_id);
    else
        follow_revocations(*result, exchange_id, outcome.remote_nonce);
    if (remote)
        group_release(remote);
    connect_message_free(exchange.received);
    return error;
}
