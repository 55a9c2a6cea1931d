#include "core/dynamic/replace.h"

#include "base/clock.h"
#include "base/memory.h"
#include "core/coll/coll.h"
#include "core/comm/world.h"
#include "core/constructor/failure_handling.h"
#include "core/dynamic/accept_connect.h"
#include "core/dynamic/spawn.h"
#include "core/p2p/p2p.h"
#include "core/pmi/pmi.h"
#include "core/recovery/recovery.h"
#include "core/runtime/error_detail.h"
#include "core/runtime/global_lock.h"

#include <stdio.h>
#include <unistd.h>

enum {
    LEADER = 0, /* among the survivors, and among the replacements */
    RANKS_TAG = 0,
    /* In a row, with the same survivors. A program that cannot get through MPI_Init must not be started for
     * ever. */
    MAX_ATTEMPTS = 10,
};

static uint64_t repaired_id; /* in a replacement. Not a pointer, since the user may free the communicator */

static struct datatype *int_datatype(void)
{
    return object_from_handle(MPI_INT, OBJECT_DATATYPE);
}

/* Both sides. */

/* The survivors keep their order, and the replacements have the `vacant` ranks, which ascend. */
static struct group *interleave(const struct group *survivors, const struct group *replacements,
                                const int *vacant)
{
    struct member_list members = {0};
    int placed = 0; /* of the survivors */
    for (int i = 0; i < replacements->size; i++) {
        member_list_append_slice(&members, &survivors->members, placed, 1, vacant[i] - i - placed);
        member_list_append(&members, group_member_id(replacements, i));
        placed = vacant[i] - i;
    }
    member_list_append_slice(&members, &survivors->members, placed, 1, survivors->size - placed);
    return group_from_list(NULL, &members);
}

/* The step that decides an attempt, for survivors and replacements alike. It is a shrink and no agreement,
 * because an agreement does not notice a member that has left rather than failed. */
static int decide_attempt(struct comm *intercomm, const int *vacant, bool is_survivor, struct comm **repaired)
{
    static const char label[] = "candidate";
    struct group *group = is_survivor ? interleave(intercomm->group, intercomm->peers, vacant)
                                      : interleave(intercomm->peers, intercomm->group, vacant);
    struct comm *candidate =
        comm_create(context_derive(intercomm->id, label, sizeof label), group, NULL, intercomm);
    group_release(group);
    struct comm *shrunken = NULL;
    int error = recovery_shrink(candidate, &shrunken);
    if (!error && shrunken->size < candidate->size)
        error = error_detail(MPI_ERR_SPAWN, "a process has terminated during the repair");
    if (shrunken && error)
        construction_discard(shrunken);
    if (!error)
        *repaired = shrunken;
    construction_discard(candidate);
    return error;
}

/* The survivors. */

struct attempt {
    struct spawn_request request;
    const struct comm *comm;
    struct comm *survivors;
    int *vacant;    /* the ranks in `comm` of the others; there are request.process_count */
    uint64_t world; /* of the replacements. Only the leader knows it; 0 until they are started */
};

static int *list_vacant_ranks(const struct comm *comm, const struct comm *survivors)
{
    int *vacant = memory_zeroed((size_t)(comm->size - survivors->size), sizeof *vacant);
    int count = 0;
    for (int rank = 0; rank < comm->size; rank++)
        if (group_rank_of_id(survivors->group, group_member_id(comm->group, rank)) == MPI_UNDEFINED)
            vacant[count++] = rank;
    return vacant;
}

static int launch_replacements(struct spawn_request *request, const char *port, struct pmi_spawned *spawned)
{
    struct attempt *attempt = container_of(request, struct attempt, request);
    struct process_id *terminated = memory_zeroed((size_t)request->process_count, sizeof *terminated);
    for (int i = 0; i < request->process_count; i++)
        terminated[i] = group_member_id(attempt->comm->group, attempt->vacant[i]);
    int error = pmi_replace(terminated, request->process_count, port, spawned);
    free(terminated);
    attempt->world = spawned->world;
    return error;
}

/* Has one outcome at all survivors. Only if each has the intercommunicator may any wait for all in
 * decide_attempt, which a revocation does not interrupt. `*intercomm` may be set after an error too. */
static int meet_replacements(struct attempt *attempt, struct comm **intercomm)
{
    int error = spawn_world(&attempt->request, LEADER, attempt->survivors, intercomm);
    char reason[MPI_MAX_ERROR_STRING] = "a process has terminated during the repair";
    if (error)
        snprintf(reason, sizeof reason, "%s", error_detail_take(error));
    int have_all_met = !error;
    if (recovery_agree(attempt->survivors, &have_all_met, NULL) != MPI_SUCCESS || !have_all_met)
        return error_detail(MPI_ERR_SPAWN, "%s", reason);
    return MPI_SUCCESS;
}

static int attempt_repair(const struct comm *comm, struct comm *survivors, struct comm **repaired)
{
    struct attempt attempt = {
        .request = {.launch = launch_replacements, .process_count = comm->size - survivors->size},
        .comm = comm,
        .survivors = survivors,
        .vacant = list_vacant_ranks(comm, survivors)};
    struct comm *intercomm = NULL;
    int error = meet_replacements(&attempt, &intercomm);
    if (!error) {
        /* If this fails, the replacements terminate, and the decision shows that. */
        if (survivors->rank == LEADER)
            p2p_send(SEND_STANDARD, attempt.vacant, intercomm->peers->size, int_datatype(), LEADER, RANKS_TAG,
                     intercomm);
        error = decide_attempt(intercomm, attempt.vacant, true, repaired);
    }
    if (error && attempt.world)
        pmi_discard_replacements(attempt.world);
    /* After an error the worlds stay connected, since the last round of the decision ends only with the news
     * that the replacements are gone. */
    if (intercomm && error)
        comm_abandon(intercomm);
    else if (intercomm)
        construction_discard(intercomm);
    free(attempt.vacant);
    return error;
}

static int check_replaceable(const struct comm *comm)
{
    if (!pmi_features()->starts_replacements)
        return error_detail(
            MPI_ERR_UNSUPPORTED_OPERATION,
            "only Exeunt's mpiexec can start replacements, and it has not started this process");
    if (comm->session)
        return error_detail(MPI_ERR_UNSUPPORTED_OPERATION,
                            "comm belongs to a session, but replacements join in MPI_Init");
    return MPI_SUCCESS;
}

/* Members that have connected to each other may differ in their launcher. */
static int agree_on_replaceable(const struct comm *comm, struct comm *survivors)
{
    int is_replaceable = check_replaceable(comm) == MPI_SUCCESS;
    recovery_agree(survivors, &is_replaceable, NULL); /* the flag is uniform also after a failure */
    if (is_replaceable)
        return MPI_SUCCESS;
    int error = check_replaceable(comm);
    return error
               ? error
               : error_detail(MPI_ERR_UNSUPPORTED_OPERATION,
                              "another member was not started by Exeunt's mpiexec, or has comm in a session");
}

static int explain_giving_up(int error)
{
    char reason[MPI_MAX_ERROR_STRING];
    snprintf(reason, sizeof reason, "%s", error_detail_take(error));
    return error_detail(MPI_ERR_SPAWN, "%d attempts to start replacements have failed, the last because: %s",
                        MAX_ATTEMPTS, reason);
}

/* Every branch follows from the result of an agreement, so all survivors take the same. */
int replace_terminated_members(struct comm *comm, struct comm **repaired)
{
    int attempts = 0;
    int survivor_count = comm->size;
    for (;;) {
        struct comm *survivors = NULL;
        int error = recovery_shrink(comm, &survivors);
        if (error)
            return error;
        if (survivors->size == comm->size) {
            *repaired = survivors;
            return MPI_SUCCESS;
        }
        attempts = survivors->size == survivor_count ? attempts + 1 : 1;
        survivor_count = survivors->size;
        int refusal = agree_on_replaceable(comm, survivors);
        error = refusal ? refusal : attempt_repair(comm, survivors, repaired);
        construction_discard(survivors);
        if (!error || refusal)
            return error;
        if (attempts == MAX_ATTEMPTS)
            return explain_giving_up(error);
    }
}

/* The replacements. */

/* An attempt cannot succeed without this process, so the others of its world are of no use either. It waits
 * to be killed, since an exit would be reported as one more failure. */
static _Noreturn void await_discarding(void)
{
    pmi_discard_replacements(launch_info->self.world);
    global_lock_suspend();
    for (;;)
        pause();
}

/* They come straight from the survivors' leader, and not by a broadcast on the intercommunicator, since the
 * other survivors may have given up the attempt. */
static int receive_vacant_ranks(struct comm *intercomm, int *vacant)
{
    int error = MPI_SUCCESS;
    if (comm_world->rank == LEADER)
        error = p2p_recv(vacant, comm_world->size, int_datatype(), LEADER, RANKS_TAG, intercomm,
                         MPI_STATUS_IGNORE);
    if (!error)
        error = coll_scope_bcast(vacant, comm_world->size * (MPI_Count)sizeof *vacant, LEADER, comm_world,
                                 COLL_LOCAL_GROUP, &coll_blocking);
    return error;
}

void replace_join_survivors(void)
{
    struct comm *intercomm = NULL;
    struct comm *repaired = NULL;
    int *vacant = memory_zeroed((size_t)comm_world->size, sizeof *vacant);
    int error = connect_with_timeout(launch_info->parent_port, NEVER, LEADER, comm_world, &intercomm);
    if (!error)
        error = receive_vacant_ranks(intercomm, vacant);
    if (!error) {
        /* mpiexec forgets a world that has ended and to which nobody is connected. It must hear of this
         * process's connections while the survivors live, or it could not replace them in their turn. */
        pmi_flush_reports();
        error = decide_attempt(intercomm, vacant, false, &repaired);
    }
    free(vacant);
    if (error)
        await_discarding();
    construction_discard(intercomm);
    errhandler_set(repaired, errhandler_predefined(MPI_ERRORS_RETURN));
    repaired_id = repaired->id;
}

int replace_get_repaired(struct comm **repaired)
{
    *repaired = repaired_id ? comm_find_unfreed(repaired_id) : NULL;
    return MPI_SUCCESS;
}
