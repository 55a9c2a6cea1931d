#include "core/p2p/send.h"

#include "core/comm/completed_request.h"
#include "core/engine/library_engine.h"
#include "core/p2p/buffered_send.h"
#include "core/p2p/p2p_request.h"
#include "core/progress/progress.h"

/* The fast path of a standard send: straight into the channel, with no transfer. */
static inline bool try_fast_send(const struct envelope *envelope, const struct buffer *buffer)
{
    const struct datatype *datatype = buffer->datatype;
    progress_check_events(library_progress);
    return likely(datatype->dense) &&
           transfer_send_now(envelope, buffer_start(buffer), (size_t)(buffer->count * datatype->size));
}

static void start_transfer(struct transfer *transfer, enum send_mode mode, const struct buffer *buffer,
                           int destination, int tag)
{
    if (unlikely(destination == MPI_PROC_NULL)) {
        p2p_complete_proc_null(transfer);
        return;
    }
    struct envelope envelope = envelope_to(request_comm(&transfer->request), destination, tag);
    /* A process that only sends never polls otherwise, and so would not see the credit that comes back. */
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
    start_transfer(&transfer, mode, buffer, destination, tag);
    int error = request_await(library_progress, &transfer.request);
    datatype_release(buffer->datatype);
    return error;
}

int p2p_send(enum send_mode mode, const void *address, MPI_Count count, struct datatype *datatype,
             int destination, int tag, struct comm *comm)
{
    if (mode == SEND_STANDARD && likely(destination != MPI_PROC_NULL)) {
        struct envelope envelope = envelope_to(comm, destination, tag);
        if (likely(try_fast_send(&envelope, &(struct buffer){(void *)address, count, datatype})))
            return MPI_SUCCESS;
    }
    return send_and_wait(mode, &(struct buffer){(void *)address, count, datatype}, destination, tag, comm);
}

static int start_request(struct request *request)
{
    struct p2p_request *operation = p2p_request_of(request);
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
    start_transfer(&operation->transfer, operation->mode, &operation->buffer, operation->rank,
                   operation->tag);
    transfer_allow_cancel(&operation->transfer);
    return MPI_SUCCESS;
}

static const struct request_class send_class = {TRANSFER_FUNCTIONS, .diagnose = transfer_diagnose,
                                                .release = p2p_request_release, .cancel = p2p_request_cancel};
static const struct request_class persistent_class = {TRANSFER_FUNCTIONS, .diagnose = transfer_diagnose,
                                                      .release = p2p_request_release,
                                                      .cancel = p2p_request_cancel, .start = start_request};

static struct request *create_request(const struct request_class *class, enum send_mode mode,
                                      const struct buffer *buffer, int destination, int tag,
                                      struct comm *comm)
{
    struct p2p_request *operation = p2p_request_create(class, comm, buffer);
    operation->mode = mode;
    operation->rank = destination;
    operation->tag = tag;
    return &operation->transfer.request;
}

int p2p_isend(enum send_mode mode, const void *address, MPI_Count count, struct datatype *datatype,
              int destination, int tag, struct comm *comm, struct request **request)
{
    struct buffer buffer = {(void *)address, count, datatype};
    if (mode == SEND_STANDARD && likely(destination != MPI_PROC_NULL)) {
        struct envelope envelope = envelope_to(comm, destination, tag);
        if (likely(try_fast_send(&envelope, &buffer))) {
            *request = request_create_completed(NULL, MPI_SUCCESS, 0);
            return MPI_SUCCESS;
        }
    }
    *request = create_request(&send_class, mode, &buffer, destination, tag, comm);
    int error = start_request(*request);
    if (error)
        p2p_request_release(*request);
    return error;
}

int p2p_send_init(enum send_mode mode, const void *address, MPI_Count count, struct datatype *datatype,
                  int destination, int tag, struct comm *comm, struct request **request)
{
    *request = create_request(&persistent_class, mode, &(struct buffer){(void *)address, count, datatype},
                              destination, tag, comm);
    return MPI_SUCCESS;
}
