/* Intercommunicators between groups whose leaders know each other. */
#include "core/constructor/construction.h"
#include "core/constructor/constructor.h"
#include "core/dynamic/dynamic.h"
#include "core/dynamic/leader_exchange.h"
#include "core/engine/engine.h"
#include "core/engine/library_engine.h"
#include "core/progress/progress.h"
#include "core/progress/wait.h"
#include "core/runtime/error_detail.h"

struct leader_wait {
    struct waiter waiter;
    struct process *leader;
    bool hopeless;
};

static void diagnose(struct waiter *waiter)
{
    struct leader_wait *wait = (struct leader_wait *)waiter;
    wait->hopeless = engine_is_finalizing(wait->leader);
}

/* The revocation of either communicator ends the wait. The low bit of an occasion marks those of ports. */
static struct meeting meet(struct process *leader, uint64_t occasion, struct comm *local, struct comm *bridge)
{
    struct meeting meeting = {.own_nonce = meeting_next_id(local)};
    greeting_send(leader, occasion << 1, meeting.own_nonce, local->group);
    struct leader_wait wait = {.waiter.stalled = diagnose, .leader = leader};
    while (!(meeting.greeting = greeting_take(occasion << 1, leader))) {
        meeting.error = !process_is_live(leader) ? process_explain(leader)
                        : wait.hopeless          ? engine_explain_finalizing(leader)
                        : local->messages->error ? comm_check_usable(local)
                                                 : comm_check_usable(bridge);
        if (meeting.error) {
            greeting_skip(occasion << 1, leader);
            break;
        }
        progress_wait(library_progress, &wait.waiter);
    }
    return meeting;
}

static int conclude(struct meeting meeting, int leader, struct comm *local, struct comm **result)
{
    struct comm *intercomm = NULL;
    int error = meeting_conclude(meeting, leader, local, &intercomm);
    if (!error)
        error = construction_confirm(intercomm, local);
    if (!error)
        *result = intercomm;
    return error;
}

int intercomm_create(struct comm *local, int leader, struct comm *peer_comm, int remote_leader, int tag,
                     struct comm **result)
{
    struct meeting meeting = {0};
    if (local->rank != leader)
        meeting.error = MPI_SUCCESS;
    else if (!peer_comm)
        meeting.error = error_detail(MPI_ERR_COMM, "peer_comm is MPI_COMM_NULL or has been freed");
    else if (remote_leader < 0 || remote_leader >= peer_comm->peers->size)
        meeting.error = error_detail(MPI_ERR_RANK, "remote_leader is %d, but peer_comm has %d ranks",
                                     remote_leader, peer_comm->peers->size);
    else if (peer_comm->peers->members[remote_leader] == library_engine->self)
        meeting.error =
            error_detail(MPI_ERR_RANK, "remote_leader is %d, which is the local leader", remote_leader);
    else if (tag < 0)
        meeting.error = error_detail(MPI_ERR_TAG, "tag is %d, but must not be negative", tag);
    else
        meeting = meet(peer_comm->peers->members[remote_leader],
                       context_derive(peer_comm->id, &tag, sizeof tag), local, peer_comm);
    return conclude(meeting, leader, local, result);
}

int intercomm_create_from_groups(struct group *local, int leader, struct group *remote, int remote_leader,
                                 const char *tag, struct info *info, struct errhandler *errhandler,
                                 struct comm **result)
{
    int error = constructor_check_parentless(tag, errhandler);
    if (error || local->rank == MPI_UNDEFINED || (remote && !remote->size))
        return error;
    if (leader < 0 || leader >= local->size)
        return error_detail(MPI_ERR_RANK, "local_leader is %d, but local_group has %d ranks", leader,
                            local->size);
    uint64_t occasion = context_derive('i', tag, strlen(tag));
    struct comm *comm =
        comm_create(comm_next_id_among(NULL, occasion ^ group_digest(local)), local, NULL, NULL);
    comm->internal = true;
    struct meeting meeting = {0};
    if (local->rank == leader && (!remote || remote_leader < 0 || remote_leader >= remote->size))
        meeting.error =
            error_detail(remote ? MPI_ERR_RANK : MPI_ERR_GROUP, "remote_group has no rank %d", remote_leader);
    else if (local->rank == leader)
        meeting = meet(remote->members[remote_leader], occasion, comm, comm);
    error = conclude(meeting, leader, comm, result);
    comm_abandon(comm);
    if (!error)
        constructor_furnish(*result, info, errhandler);
    return error;
}
