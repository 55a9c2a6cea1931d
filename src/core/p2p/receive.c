#include "core/p2p/receive.h"

#include "core/engine/library_engine.h"
#include "core/p2p/any_source.h"
#include "core/progress/progress.h"

#define RECEIVE_FUNCTIONS                                                                                 \
    TRANSFER_FUNCTIONS, .diagnose = any_source_diagnose_request, .interruption = any_source_interruption, \
                        .release = p2p_request_release, .cancel = p2p_request_cancel

const struct request_class receive_class = {RECEIVE_FUNCTIONS};

/* With the wait inlined, the message reaches the caller sooner. */
__attribute__((flatten)) int p2p_recv(void *address, MPI_Count count, struct datatype *datatype, int source,
                                      int tag, struct comm *comm, MPI_Status *status)
{
    struct transfer transfer;
    progress_check_events(library_progress);
    /* Another thread may free them meanwhile. */
    comm_retain(comm);
    datatype_retain(datatype);
    request_create(&transfer.request, source == MPI_ANY_SOURCE ? &receive_class : &transfer_class,
                   &comm->object);
    receive_start(&transfer, &(struct buffer){address, count, datatype}, source, tag);
    int error = request_await(library_progress, &transfer.request);
    request_fill_status(&transfer.request, status);
    if (unlikely(error))
        p2p_set_error_object(&comm->object);
    datatype_release(datatype);
    comm_release(comm);
    return error;
}

int p2p_irecv(void *address, MPI_Count count, struct datatype *datatype, int source, int tag,
              struct comm *comm, struct request **request)
{
    struct buffer buffer = {address, count, datatype};
    progress_check_events(library_progress);
    struct p2p_request *operation = p2p_request_create(&receive_class, comm, &buffer);
    receive_start(&operation->transfer, &buffer, source, tag);
    *request = &operation->transfer.request;
    return MPI_SUCCESS;
}

static int start_persistent(struct request *request)
{
    struct p2p_request *operation = p2p_request_of(request);
    progress_check_events(library_progress);
    receive_start(&operation->transfer, &operation->buffer, operation->rank, operation->tag);
    return MPI_SUCCESS;
}

int p2p_recv_init(void *address, MPI_Count count, struct datatype *datatype, int source, int tag,
                  struct comm *comm, struct request **request)
{
    static const struct request_class class = {RECEIVE_FUNCTIONS, .start = start_persistent};
    struct p2p_request *operation =
        p2p_request_create(&class, comm, &(struct buffer){address, count, datatype});
    operation->rank = source;
    operation->tag = tag;
    *request = &operation->transfer.request;
    return MPI_SUCCESS;
}
