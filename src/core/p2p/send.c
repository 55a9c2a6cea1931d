#include "core/engine/library_engine.h"
#include "core/p2p/buffered.h"
#include "core/p2p/operation.h"
#include "core/progress/progress.h"

/* The short way of a standard send: straight into the channel, with no transfer. */
static inline bool send_directly(const struct envelope *envelope, const struct buffer *buffer)
{
    const struct datatype *datatype = buffer->datatype;
    progress_check_events(library_progress);
    return likely(datatype->dense) &&
           transfer_send_now(envelope, buffer_start(buffer), (size_t)(buffer->count * datatype->size));
}

static void start(struct transfer *transfer, enum send_mode mode, const struct buffer *buffer,
                  int destination, int tag)
{
    if (unlikely(destination == MPI_PROC_NULL)) {
        operation_complete_with_nobody(transfer);
        return;
    }
    struct envelope envelope = envelope_to(request_comm(&transfer->request), destination, tag);
    /* A process that only sends has no other occasion to take in credit. */
    if (transfer_lacks_credit(&envelope, buffer))
        progress_poll(library_progress);
    transfer_send(transfer, &envelope, buffer, mode == SEND_SYNCHRONOUS);
}

static __attribute__((noinline)) int send_and_wait(enum send_mode mode, const struct buffer *buffer,
                                                   int destination, int tag, struct comm *comm)
{
    if (mode == SEND_BUFFERED)
        return buffered_send(buffer, destination, tag, comm);
    struct transfer transfer;
    request_create(&transfer.request, &transfer_class, &comm->object);
    datatype_retain(buffer->datatype);
    progress_check_events(library_progress);
    start(&transfer, mode, buffer, destination, tag);
    int error = request_await(library_progress, &transfer.request);
    datatype_release(buffer->datatype);
    return error;
}

int p2p_send(enum send_mode mode, const void *address, MPI_Count count, struct datatype *datatype,
             int destination, int tag, struct comm *comm)
{
    struct buffer buffer = {(void *)address, count, datatype};
    if (mode == SEND_STANDARD && likely(destination != MPI_PROC_NULL)) {
        struct envelope envelope = envelope_to(comm, destination, tag);
        if (likely(send_directly(&envelope, &buffer)))
            return MPI_SUCCESS;
    }
    return send_and_wait(mode, &buffer, destination, tag, comm);
}

static int start_operation(struct request *request)
{
    struct operation *operation = operation_of(request);
    if (operation->mode == SEND_BUFFERED) {
        int error = buffered_send(&operation->buffer, operation->rank, operation->tag, request_comm(request));
        /* A start reports only the caller's own mistakes; the wait reports the rest. */
        if (error == MPI_ERR_BUFFER)
            return error;
        operation->transfer.envelope.peer = NULL;
        request_complete(library_progress, request, error);
        return MPI_SUCCESS;
    }
    progress_check_events(library_progress);
    start(&operation->transfer, operation->mode, &operation->buffer, operation->rank, operation->tag);
    transfer_allow_cancel(&operation->transfer);
    return MPI_SUCCESS;
}

static const struct request_class send_class = {TRANSFER_FUNCTIONS, .diagnose = transfer_diagnose,
                                                .release = operation_release, .cancel = operation_cancel};
static const struct request_class persistent_class = {TRANSFER_FUNCTIONS, .diagnose = transfer_diagnose,
                                                      .release = operation_release,
                                                      .cancel = operation_cancel, .start = start_operation};

static struct request *create(const struct request_class *class, enum send_mode mode,
                              const struct buffer *buffer, int destination, int tag, struct comm *comm)
{
    struct operation *operation = operation_create(class, comm, buffer);
    operation->mode = mode;
    operation->rank = destination;
    operation->tag = tag;
    return &operation->transfer.request;
}

int p2p_start_send(enum send_mode mode, const void *address, MPI_Count count, struct datatype *datatype,
                   int destination, int tag, struct comm *comm, struct request **request)
{
    struct buffer buffer = {(void *)address, count, datatype};
    if (mode == SEND_STANDARD && likely(destination != MPI_PROC_NULL)) {
        struct envelope envelope = envelope_to(comm, destination, tag);
        if (likely(send_directly(&envelope, &buffer))) {
            *request = request_create_completed(NULL, MPI_SUCCESS, 0);
            return MPI_SUCCESS;
        }
    }
    *request = create(&send_class, mode, &buffer, destination, tag, comm);
    int error = start_operation(*request);
    if (error)
        operation_release(*request);
    return error;
}

int p2p_prepare_send(enum send_mode mode, const void *address, MPI_Count count, struct datatype *datatype,
                     int destination, int tag, struct comm *comm, struct request **request)
{
    *request = create(&persistent_class, mode, &(struct buffer){(void *)address, count, datatype},
                      destination, tag, comm);
    return MPI_SUCCESS;
}
