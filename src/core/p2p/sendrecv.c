#include "core/p2p/sendrecv.h"

#include "base/memory.h"
#include "core/engine/library_engine.h"
#include "core/p2p/receive.h"
#include "core/progress/progress.h"
#include "core/progress/wait_description.h"
#include "core/runtime/error_detail.h"

#include <stdlib.h>

struct sendrecv {
    struct request request;
    struct transfer send, receive;
    struct buffer from, to;
    void *copy; /* room for what is sent, where the receive replaces it */
    int incomplete_parts;
};

static struct sendrecv *sendrecv_of(struct request *request)
{
    return container_of(request, struct sendrecv, request);
}

/* If both have failed, the error of the receive counts. */
static struct request *part_to_report(struct sendrecv *sendrecv)
{
    bool only_send_failed = sendrecv->send.request.error && !sendrecv->receive.request.error;
    return only_send_failed ? &sendrecv->send.request : &sendrecv->receive.request;
}

static void complete_part(struct sendrecv *sendrecv)
{
    if (--sendrecv->incomplete_parts)
        return;
    sendrecv->request.source = sendrecv->receive.request.source;
    sendrecv->request.tag = sendrecv->receive.request.tag;
    sendrecv->request.bytes = sendrecv->receive.request.bytes;
    request_complete(library_progress, &sendrecv->request, part_to_report(sendrecv)->error);
}

static void on_send_complete(struct request *request)
{
    complete_part(container_of(request, struct sendrecv, send.request));
}

static void on_receive_complete(struct request *request)
{
    complete_part(container_of(request, struct sendrecv, receive.request));
}

static int collect(struct request *request)
{
    return request_collect(part_to_report(sendrecv_of(request)));
}

static int diagnose(struct request *request)
{
    int error = receive_class.diagnose(&sendrecv_of(request)->receive.request);
    return error ? error : transfer_diagnose(&sendrecv_of(request)->send.request);
}

static void abandon(struct request *request, int error)
{
    transfer_abandon(&sendrecv_of(request)->receive, error);
    transfer_abandon(&sendrecv_of(request)->send, error);
}

static int interruption(struct request *request)
{
    return receive_class.interruption(&sendrecv_of(request)->receive.request);
}

static void describe(struct request *request, struct wait_description *description)
{
    wait_description_begin(description, WAIT_ALL_OF);
    request_describe(&sendrecv_of(request)->send.request, description);
    request_describe(&sendrecv_of(request)->receive.request, description);
    wait_description_end(description);
}

static void release_references(struct sendrecv *sendrecv)
{
    object_destroy(&sendrecv->request.object);
    datatype_release(sendrecv->from.datatype);
    datatype_release(sendrecv->to.datatype);
    comm_release(request_comm(&sendrecv->request));
    free(sendrecv->copy);
}

static void release(struct request *request)
{
    release_references(sendrecv_of(request));
    free(sendrecv_of(request));
}

static const struct request_class sendrecv_class = {.release = release,
                                                    .collect = collect,
                                                    .diagnose = diagnose,
                                                    .abandon = abandon,
                                                    .interruption = interruption,
                                                    .describe = describe};

static void start_send(struct sendrecv *sendrecv, struct comm *comm, int destination, int tag)
{
    const struct buffer *from = &sendrecv->from;
    request_create(&sendrecv->send.request, &transfer_class, &comm->object);
    sendrecv->send.request.on_complete = on_send_complete;
    if (destination == MPI_PROC_NULL) {
        p2p_complete_proc_null(&sendrecv->send);
        return;
    }
    struct envelope envelope = envelope_to(comm, destination, tag);
    if (from->datatype->dense &&
        transfer_send_now(&envelope, buffer_start(from), (size_t)(from->count * from->datatype->size)))
        request_complete(library_progress, &sendrecv->send.request, MPI_SUCCESS);
    else if (sendrecv->copy)
        transfer_send_copy(&sendrecv->send, &envelope, from, sendrecv->copy);
    else
        transfer_send(&sendrecv->send, &envelope, from, false);
}

static int send_and_receive(const struct buffer *from, void *copy, int destination, int send_tag,
                            const struct buffer *to, int source, int receive_tag, struct comm *comm,
                            MPI_Status *status, struct request **request)
{
    struct sendrecv on_stack;
    struct sendrecv *sendrecv = request ? memory_allocate(sizeof *sendrecv) : &on_stack;
    sendrecv->from = *from;
    sendrecv->to = *to;
    sendrecv->copy = copy;
    sendrecv->incomplete_parts = 2; /* the send and the receive */
    datatype_retain(from->datatype);
    datatype_retain(to->datatype);
    request_create(&sendrecv->request, &sendrecv_class, &comm_retain(comm)->object);
    request_create(&sendrecv->receive.request, &receive_class, &comm->object);
    sendrecv->receive.request.on_complete = on_receive_complete;
    progress_check_events(library_progress);
    start_send(sendrecv, comm, destination, send_tag);
    receive_start(&sendrecv->receive, to, source, receive_tag);
    if (request) {
        *request = &sendrecv->request;
        return MPI_SUCCESS;
    }
    int error = request_await(library_progress, &sendrecv->request);
    request_fill_status(&sendrecv->request, status);
    if (error)
        p2p_set_error_object(&comm->object);
    release_references(sendrecv);
    return error;
}

int p2p_sendrecv(const void *from, MPI_Count send_count, struct datatype *send_type, int destination,
                 int send_tag, void *to, MPI_Count receive_count, struct datatype *receive_type, int source,
                 int receive_tag, struct comm *comm, MPI_Status *status, struct request **request)
{
    return send_and_receive(&(struct buffer){(void *)from, send_count, send_type}, NULL, destination,
                            send_tag, &(struct buffer){to, receive_count, receive_type}, source, receive_tag,
                            comm, status, request);
}

int p2p_sendrecv_replace(void *address, MPI_Count count, struct datatype *datatype, int destination,
                         int send_tag, int source, int receive_tag, struct comm *comm, MPI_Status *status,
                         struct request **request)
{
    MPI_Count bytes = destination == MPI_PROC_NULL ? 0 : count * datatype->size;
    void *copy = bytes ? malloc((size_t)bytes) : NULL;
    if (bytes && !copy)
        return error_detail(MPI_ERR_NO_MEM, "there is no memory for a copy of the %lld bytes",
                            (long long)bytes);
    struct buffer buffer = {address, count, datatype};
    return send_and_receive(&buffer, copy, destination, send_tag, &buffer, source, receive_tag, comm, status,
                            request);
}
