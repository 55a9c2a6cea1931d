/* MPIX_Comm_agree and MPIX_Comm_shrink, each of which is one round of agreement. */
#include "base/memory.h"
#include "base/tracepoint.h"
#include "core/coll/coll.h"
#include "core/engine/engine.h"
#include "core/engine/library_engine.h"
#include "core/recovery/agree_instance.h"
#include "core/recovery/recovery.h"
#include "core/runtime/error_detail.h"

struct ballot {
    struct request request;
    struct agree_round motion;
    int *flag;
    struct comm *shrunken;
    MPI_Comm *handle;
};

static struct ballot *ballot_of(struct request *request)
{
    return container_of(request, struct ballot, request);
}

static void release(struct request *request)
{
    comm_release(ballot_of(request)->motion.comm);
    object_destroy(&request->object);
    free(ballot_of(request));
}

static int collect(struct request *request)
{
    if (request->error == MPIX_ERR_PROC_FAILED)
        return error_detail(request->error,
                            "a member has failed, and not every member had acknowledged that");
    return request->error;
}

static int diagnose(struct request *request)
{
    struct process *absentee = agree_instance_find_absentee(&ballot_of(request)->motion);
    return absentee ? engine_explain_finalizing(absentee) : MPI_SUCCESS;
}

static void abandon(struct request *request, int error)
{
    agree_instance_withdraw(&ballot_of(request)->motion);
    request_complete(library_progress, request, error);
}

static void describe(struct request *request, struct wait_description *description)
{
    agree_instance_describe(&ballot_of(request)->motion, description);
}

static const struct request_class ballot_class = {
    .release = release, .collect = collect, .diagnose = diagnose, .abandon = abandon, .describe = describe};

static void propose(struct ballot *ballot)
{
    request_create(&ballot->request, &ballot_class, &ballot->motion.comm->object);
    agree_instance_propose(&ballot->motion);
}

static struct request *start(struct ballot ballot)
{
    struct ballot *copy = memory_copy(&ballot, sizeof ballot);
    comm_retain(ballot.motion.comm);
    propose(copy);
    return &copy->request;
}

/* Each group has one half of the flags, and reads the other group's. */
static int shift_at(int offset)
{
    return offset ? 32 : 0;
}

static void agreed(struct agree_round *motion, const struct agreement_value *decision, UNUSED uint32_t round)
{
    struct ballot *ballot = container_of(motion, struct ballot, motion);
    *ballot->flag = (int)(uint32_t)(decision->flags >> shift_at(coll_remote_offset(motion->comm)));
    request_complete(library_progress, &ballot->request,
                     decision->unacked_failure ? MPIX_ERR_PROC_FAILED : MPI_SUCCESS);
}

int recovery_agree(struct comm *comm, int *flag, struct request **request)
{
    uint64_t flags = ~((uint64_t)(uint32_t) ~*flag << shift_at(coll_local_offset(comm)));
    struct ballot ballot = {.motion = {comm, flags, agreed, NULL, NULL}, .flag = flag};
    if (request) {
        *request = start(ballot);
        return MPI_SUCCESS;
    }
    propose(&ballot);
    return request_await(library_progress, &ballot.request);
}

static struct group *survivors(const struct group *group, int offset, const struct agreement_value *decision)
{
    struct process **members = memory_zeroed((size_t)group->size, sizeof(struct process *));
    int count = 0;
    uint32_t next = 0;
    for (int rank = 0; rank < group->size; rank++) {
        while (next < decision->absent_count && decision->absent[next] < (uint32_t)(offset + rank))
            next++;
        if (next == decision->absent_count || decision->absent[next] != (uint32_t)(offset + rank))
            members[count++] = group->members[rank];
    }
    struct group *result = group_derive(group, count, members);
    free(members);
    return result;
}

static void shrunk(struct agree_round *motion, const struct agreement_value *decision, uint32_t round)
{
    struct ballot *ballot = container_of(motion, struct ballot, motion);
    struct comm *comm = motion->comm;
    struct group *local = survivors(comm->group, coll_local_offset(comm), decision);
    struct group *remote = comm->inter ? survivors(comm->peers, coll_remote_offset(comm), decision) : NULL;
    /* Not comm_next_id: after a failure the members may have called different numbers of constructors. */
    const uint64_t words[] = {'s', round};
    if (!remote || remote->size) {
        ballot->shrunken = comm_create(context_derive(comm->id, words, sizeof words), local, remote, comm);
        trace_event(
            (struct event){.kind = EVENT_SHRINK, .context = ballot->shrunken->id, .value = local->size});
    }
    group_release(local);
    if (remote)
        group_release(remote);
    if (ballot->handle)
        *ballot->handle = ballot->shrunken ? object_handle(&ballot->shrunken->object) : MPI_COMM_NULL;
    trace_point(POINT_MID_SHRINK);
    request_complete(library_progress, &ballot->request, MPI_SUCCESS);
}

int recovery_shrink(struct comm *comm, struct comm **result)
{
    struct ballot ballot = {.motion = {.comm = comm, .decided = shrunk}};
    propose(&ballot);
    int error = request_await(library_progress, &ballot.request);
    *result = ballot.shrunken;
    return error;
}

int recovery_start_shrink(struct comm *comm, MPI_Comm *result, struct request **request)
{
    *request = start((struct ballot){.motion = {.comm = comm, .decided = shrunk}, .handle = result});
    return MPI_SUCCESS;
}
