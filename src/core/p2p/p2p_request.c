#include "core/p2p/p2p_request.h"

#include "core/engine/library_engine.h"
#include "core/runtime/error_detail.h"

struct free_list p2p_request_pool;

void p2p_request_release(struct request *request)
{
    struct p2p_request *operation = p2p_request_of(request);
    object_destroy(&request->object);
    datatype_release(operation->buffer.datatype);
    comm_release(request_comm(request));
    free_list_put(&p2p_request_pool, operation);
}

int p2p_request_cancel(struct request *request)
{
    transfer_cancel(&p2p_request_of(request)->transfer);
    return MPI_SUCCESS;
}

void p2p_complete_proc_null(struct transfer *transfer)
{
    transfer->envelope.peer = NULL;
    transfer->request.source = MPI_PROC_NULL;
    request_complete(library_progress, &transfer->request, request_comm(&transfer->request)->messages->error);
}

void p2p_set_error_object(struct object *parent)
{
    static THREAD_LOCAL struct comm *held;
    struct comm *former = held;
    bool is_freed_comm = parent && parent->kind == OBJECT_COMM && ((struct comm *)parent)->freed;
    held = is_freed_comm ? comm_retain((struct comm *)parent) : NULL;
    if (former)
        comm_release(former);
    error_object_set(parent);
}
