#include "core/constructor/dup.h"

#include "base/memory.h"
#include "base/tracepoint.h"
#include "core/constructor/failure_handling.h"

#include <assert.h>

static struct comm *create_with_same_groups(uint64_t id, struct comm *comm)
{
    return comm_create(id, comm->group, comm->inter ? comm->peers : NULL, comm);
}

struct comm *constructor_duplicate_internal(struct comm *comm)
{
    struct comm *duplicate = create_with_same_groups(comm_next_id(comm, 0), comm);
    duplicate->internal = true;
    return duplicate;
}

static void free_request(struct request *request)
{
    if (request->complete)
        request->class->release(request);
    else
        request->orphaned = true;
}

/* The request of a nonblocking duplication that is under way, and the id of the duplicate. */
struct pending_duplicate {
    struct request *request;
    uint64_t id;
    UT_hash_handle hh;
};

static struct pending_duplicate *pending_duplicates;

static void on_duplicate_complete(struct request *request)
{
    struct pending_duplicate *pending;
    HASH_FIND_PTR(pending_duplicates, &request, pending);
    assert(pending);
    HASH_DEL(pending_duplicates, pending);
    construction_revoke_on_error(pending->id, request->error);
    free(pending);
    if (request->orphaned) /* request_complete leaves this to an on_complete function */
        request->class->release(request);
}

static void revoke_if_request_fails(struct request *request, uint64_t id)
{
    if (request->complete) {
        construction_revoke_on_error(id, request->error);
        return;
    }
    struct pending_duplicate *pending = memory_zeroed(1, sizeof *pending);
    pending->request = request;
    pending->id = id;
    HASH_ADD_PTR(pending_duplicates, request, pending);
    request->on_complete = on_duplicate_complete;
}

int constructor_duplicate(struct comm *comm, struct info *info, struct comm **result,
                          struct request **request)
{
    uint64_t id = comm_next_id(comm, 0);
    int error = construction_check_parent(comm, request);
    if (error)
        return construction_revoke_on_error(id, error);
    struct comm *duplicate = create_with_same_groups(id, comm);
    if (request)
        revoke_if_request_fails(*request, id);
    for (int kind = 0; kind < COMM_PARTS; kind++)
        if (comm->parts[kind] && comm->parts[kind]->duplicate)
            duplicate->parts[kind] = comm->parts[kind]->duplicate(comm->parts[kind]);
    comm_set_info(duplicate, info);
    error = attributes_copy(comm, duplicate);
    if (error) {
        construction_discard(duplicate);
        if (request)
            free_request(*request);
        return construction_revoke_on_error(id, error);
    }
    trace_point(POINT_MID_CONSTRUCTOR);
    *result = duplicate;
    return MPI_SUCCESS;
}
