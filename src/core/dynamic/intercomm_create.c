#include "core/dynamic/intercomm_create.h"

#include "core/constructor/all_constructors.h"
#include "core/constructor/failure_handling.h"
#include "core/dynamic/connect_exchange.h"
#include "core/engine/engine.h"
#include "core/engine/library_engine.h"
#include "core/progress/wait.h"
#include "core/runtime/error_detail.h"

#include <string.h>

struct leader_wait {
    struct process *leader; /* the other one */
    uint64_t tag;
    const struct comm *local;
    const struct comm *bridge; /* has both leaders. The revocation of either communicator ends the wait */
    bool leader_is_finalizing;
    struct connect_exchange exchange;
};

static int check_leader_can_answer(const struct leader_wait *wait)
{
    if (!process_is_live(wait->leader))
        return process_explain(wait->leader);
    if (wait->leader_is_finalizing)
        return process_explain_finalizing(wait->leader);
    int error = comm_check_usable(wait->local);
    return error ? error : comm_check_usable(wait->bridge);
}

static bool is_wait_over(void *subject)
{
    struct leader_wait *wait = subject;
    wait->exchange.received = connect_message_take(wait->tag, wait->leader);
    if (wait->exchange.received)
        return true;
    wait->exchange.error = check_leader_can_answer(wait);
    return wait->exchange.error != MPI_SUCCESS;
}

static void describe_wait(void *subject, struct wait_description *description)
{
    const struct leader_wait *wait = subject;
    wait_description_add(description, (struct wait_node){.kind = WAIT_PEER_CALL,
                                                         .peer = wait->leader->contact.id,
                                                         .context = wait->bridge->messages->id});
}

static void on_stalled(void *subject)
{
    struct leader_wait *wait = subject;
    wait->leader_is_finalizing = process_is_finalizing(wait->leader);
}

/* Both leaders give the same key. */
static struct connect_exchange exchange_with(struct process *leader, uint64_t key, const struct comm *local,
                                             const struct comm *bridge)
{
    static const struct wait_class class = {
        .is_over = is_wait_over, .describe = describe_wait, .stalled = on_stalled};
    struct leader_wait wait = {.leader = leader,
                               .tag = connect_tag(CONNECT_INTERCOMM, key),
                               .local = local,
                               .bridge = bridge,
                               .exchange.own_nonce = connect_exchange_next_id(local)};
    connect_message_send(leader, wait.tag, wait.exchange.own_nonce, local->group);
    wait_until(library_progress, &class, &wait);
    if (wait.exchange.error)
        connect_message_skip_next(wait.tag, leader);
    return wait.exchange;
}

static int finish_and_confirm(struct connect_exchange exchange, int leader, struct comm *local,
                              struct comm **result)
{
    struct comm *intercomm = NULL;
    int error = connect_exchange_finish(exchange, leader, local, &intercomm);
    if (!error)
        error = construction_confirm(intercomm, local);
    if (!error)
        *result = intercomm;
    return error;
}

/* These arguments count only at the leader. */
static int check_leader_arguments(const struct comm *peer_comm, int remote_leader, int tag)
{
    if (!peer_comm)
        return error_detail(MPI_ERR_COMM, "peer_comm is MPI_COMM_NULL or has been freed");
    if (remote_leader < 0 || remote_leader >= peer_comm->peers->size)
        return error_detail(MPI_ERR_RANK, "remote_leader is %d, but peer_comm has %d ranks", remote_leader,
                            peer_comm->peers->size);
    if (group_process(peer_comm->peers, remote_leader) == library_engine->self)
        return error_detail(MPI_ERR_RANK, "remote_leader is %d, which is the local leader", remote_leader);
    if (tag < 0)
        return error_detail(MPI_ERR_TAG, "tag is %d, but must not be negative", tag);
    return MPI_SUCCESS;
}

int intercomm_create(struct comm *local, int leader, struct comm *peer_comm, int remote_leader, int tag,
                     struct comm **result)
{
    struct connect_exchange exchange = {0};
    if (local->rank == leader) {
        exchange.error = check_leader_arguments(peer_comm, remote_leader, tag);
        if (peer_comm && !exchange.error)
            exchange = exchange_with(group_process(peer_comm->peers, remote_leader),
                                     context_derive(peer_comm->id, &tag, sizeof tag), local, peer_comm);
    }
    return finish_and_confirm(exchange, leader, local, result);
}

int intercomm_create_from_groups(struct group *local, int leader, struct group *remote, int remote_leader,
                                 const char *tag, struct info *info, struct errhandler *errhandler,
                                 struct comm **result)
{
    int error = constructor_check_parentless(tag, errhandler);
    if (error)
        return error;
    /* The result is then MPI_COMM_NULL. */
    if (local->rank == MPI_UNDEFINED || (remote && remote->size == 0))
        return MPI_SUCCESS;
    if (leader < 0 || leader >= local->size)
        return error_detail(MPI_ERR_RANK, "local_leader is %d, but local_group has %d ranks", leader,
                            local->size);
    /* There is no parent, so the group gets a communicator of its own for the leader's broadcasts. */
    uint64_t key = context_derive('i', tag, strlen(tag));
    struct comm *comm = comm_create(comm_next_id_among(NULL, key ^ group_digest(local)), local, NULL, NULL);
    comm->internal = true;
    struct connect_exchange exchange = {0};
    if (local->rank == leader && (!remote || remote_leader < 0 || remote_leader >= remote->size))
        exchange.error =
            error_detail(remote ? MPI_ERR_RANK : MPI_ERR_GROUP, "remote_group has no rank %d", remote_leader);
    else if (local->rank == leader)
        exchange = exchange_with(group_process(remote, remote_leader), key, comm, comm);
    error = finish_and_confirm(exchange, leader, comm, result);
    comm_abandon(comm);
    if (!error)
        constructor_set_errhandler_and_info(*result, info, errhandler);
    return error;
}
