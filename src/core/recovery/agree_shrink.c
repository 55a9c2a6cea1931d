#include "core/recovery/agree_shrink.h"

#include "base/memory.h"
#include "base/tracepoint.h"
#include "core/coll/coll.h"
#include "core/engine/engine.h"
#include "core/engine/library_engine.h"
#include "core/recovery/agree_instance.h"
#include "core/runtime/error_detail.h"

/* An agreement carries 64 flags. Each group of an intercommunicator has one half, and reads the other's. */
enum { FLAGS_PER_GROUP = 32 };

/* The first word from which the id of a shrunken communicator is derived. comm.c has the other series. */
enum { ID_SERIES_SHRINK = 's' };

struct agree_request {
    struct request request;
    struct agree_round round;
    int *flag;             /* of an agreement */
    struct comm *new_comm; /* of a shrink, once it is decided */
    MPI_Comm *handle;      /* where a nonblocking shrink leaves it */
};

static struct agree_request *agree_request_of(struct request *request)
{
    return container_of(request, struct agree_request, request);
}

static void release(struct request *request)
{
    comm_release(agree_request_of(request)->round.comm);
    object_destroy(&request->object);
    free(agree_request_of(request));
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
    struct process *nonparticipant = agree_instance_find_nonparticipant(&agree_request_of(request)->round);
    return nonparticipant ? process_explain_finalizing(nonparticipant) : MPI_SUCCESS;
}

static void abandon(struct request *request, int error)
{
    agree_instance_withdraw(&agree_request_of(request)->round);
    request_complete(library_progress, request, error);
}

static void describe(struct request *request, struct wait_description *description)
{
    agree_instance_describe(&agree_request_of(request)->round, description);
}

static const struct request_class agree_request_class = {
    .release = release, .collect = collect, .diagnose = diagnose, .abandon = abandon, .describe = describe};

static void propose(struct agree_request *agree)
{
    request_create(&agree->request, &agree_request_class, &agree->round.comm->object);
    agree_instance_propose(&agree->round);
}

static struct request *start_nonblocking(struct agree_request agree)
{
    struct agree_request *copy = memory_copy(&agree, sizeof agree);
    comm_retain(agree.round.comm);
    propose(copy);
    return &copy->request;
}

/* Where the flags begin of the group with this offset among the participants. */
static int shift_at(int offset)
{
    return offset ? FLAGS_PER_GROUP : 0;
}

static void on_agree_decided(struct agree_round *round, const struct agreement_value *decision,
                             UNUSED uint32_t round_number)
{
    struct agree_request *agree = container_of(round, struct agree_request, round);
    *agree->flag = (int)(uint32_t)(decision->flags >> shift_at(coll_remote_offset(round->comm)));
    request_complete(library_progress, &agree->request,
                     decision->unacked_failure ? MPIX_ERR_PROC_FAILED : MPI_SUCCESS);
}

int recovery_agree(struct comm *comm, int *flag, struct request **request)
{
    /* The decision is a bitwise AND, so the other half is all ones. */
    uint64_t cleared = (uint32_t) ~*flag;
    uint64_t flags = ~(cleared << shift_at(coll_local_offset(comm)));
    struct agree_request agree = {.round = {.comm = comm, .flags = flags, .decided = on_agree_decided},
                                  .flag = flag};
    if (request) {
        *request = start_nonblocking(agree);
        return MPI_SUCCESS;
    }
    propose(&agree);
    return request_await(library_progress, &agree.request);
}

/* The members that are not in the sorted list of the absent, where rank 0 has the number `offset`. */
static struct group *survivors(const struct group *group, int offset, const struct agreement_value *decision)
{
    struct member_list members = {0};
    int next = 0;
    for (uint32_t i = 0; i < decision->absent_count; i++) {
        int absent = (int)decision->absent[i] - offset;
        if (absent < 0 || absent >= group->size)
            continue;
        member_list_append_slice(&members, &group->members, next, 1, absent - next);
        next = absent + 1;
    }
    member_list_append_slice(&members, &group->members, next, 1, group->size - next);
    return group_from_list(group, &members);
}

static void on_shrink_decided(struct agree_round *round, const struct agreement_value *decision,
                              uint32_t round_number)
{
    struct agree_request *agree = container_of(round, struct agree_request, round);
    struct comm *comm = round->comm;
    struct group *local = survivors(comm->group, coll_local_offset(comm), decision);
    struct group *remote = comm->inter ? survivors(comm->peers, coll_remote_offset(comm), decision) : NULL;
    /* Not comm_next_id: after a failure the members may have called different numbers of constructors. */
    const uint64_t words[] = {ID_SERIES_SHRINK, round_number};
    /* An intercommunicator that has lost a whole group becomes MPI_COMM_NULL. */
    if (!remote || remote->size) {
        agree->new_comm = comm_create(context_derive(comm->id, words, sizeof words), local, remote, comm);
        trace_event(
            (struct event){.kind = EVENT_SHRINK, .context = agree->new_comm->id, .value = local->size});
    }
    group_release(local);
    if (remote)
        group_release(remote);
    if (agree->handle)
        *agree->handle = agree->new_comm ? object_handle(&agree->new_comm->object) : MPI_COMM_NULL;
    trace_point(POINT_MID_SHRINK);
    request_complete(library_progress, &agree->request, MPI_SUCCESS);
}

int recovery_shrink(struct comm *comm, struct comm **result)
{
    struct agree_request agree = {.round = {.comm = comm, .decided = on_shrink_decided}};
    propose(&agree);
    int error = request_await(library_progress, &agree.request);
    *result = agree.new_comm;
    return error;
}

int recovery_ishrink(struct comm *comm, MPI_Comm *result, struct request **request)
{
    *request = start_nonblocking(
        (struct agree_request){.round = {.comm = comm, .decided = on_shrink_decided}, .handle = result});
    return MPI_SUCCESS;
}
