/* The Sendrecv family: one request made of a send and a receive. */
#include "base/memory.h"
#include "core/engine/library_engine.h"
#include "core/p2p/receive.h"
#include "core/progress/progress.h"
#include "core/progress/wait_description.h"
#include "core/runtime/error_detail.h"

#include <stdlib.h>

struct exchange {
    struct request request;
    struct transfer send, receive;
    struct buffer from, to;
    void *copy; /* of what is sent, where the receive replaces it */
    int unfinished;
};

static struct exchange *exchange_of(struct request *request)
{
    return container_of(request, struct exchange, request);
}

static struct request *culprit(struct exchange *exchange)
{
    return exchange->send.request.error && !exchange->receive.request.error ? &exchange->send.request
                                                                            : &exchange->receive.request;
}

static void finish_part(struct exchange *exchange)
{
    if (--exchange->unfinished)
        return;
    exchange->request.source = exchange->receive.request.source;
    exchange->request.tag = exchange->receive.request.tag;
    exchange->request.bytes = exchange->receive.request.bytes;
    request_complete(library_progress, &exchange->request, culprit(exchange)->error);
}

static void sent(struct request *request)
{
    finish_part(container_of(request, struct exchange, send.request));
}

static void received(struct request *request)
{
    finish_part(container_of(request, struct exchange, receive.request));
}

static int collect(struct request *request)
{
    return request_collect(culprit(exchange_of(request)));
}

static int diagnose(struct request *request)
{
    int error = receive_class.diagnose(&exchange_of(request)->receive.request);
    return error ? error : transfer_diagnose(&exchange_of(request)->send.request);
}

static void abandon(struct request *request, int error)
{
    transfer_abandon(&exchange_of(request)->receive, error);
    transfer_abandon(&exchange_of(request)->send, error);
}

static int interruption(struct request *request)
{
    return receive_class.interruption(&exchange_of(request)->receive.request);
}

static void describe(struct request *request, struct wait_description *description)
{
    wait_description_begin(description, WAIT_ALL_OF);
    request_describe(&exchange_of(request)->send.request, description);
    request_describe(&exchange_of(request)->receive.request, description);
    wait_description_end(description);
}

static void let_go(struct exchange *exchange)
{
    object_destroy(&exchange->request.object);
    datatype_release(exchange->from.datatype);
    datatype_release(exchange->to.datatype);
    comm_release(request_comm(&exchange->request));
    free(exchange->copy);
}

static void release(struct request *request)
{
    let_go(exchange_of(request));
    free(exchange_of(request));
}

static const struct request_class exchange_class = {.release = release,
                                                    .collect = collect,
                                                    .diagnose = diagnose,
                                                    .abandon = abandon,
                                                    .interruption = interruption,
                                                    .describe = describe};

static void start_send(struct exchange *exchange, struct comm *comm, int destination, int tag)
{
    const struct buffer *from = &exchange->from;
    request_create(&exchange->send.request, &transfer_class, &comm->object);
    exchange->send.request.on_complete = sent;
    if (destination == MPI_PROC_NULL) {
        operation_complete_with_nobody(&exchange->send);
        return;
    }
    struct envelope envelope = envelope_to(comm, destination, tag);
    if (from->datatype->dense &&
        transfer_send_now(&envelope, buffer_start(from), (size_t)(from->count * from->datatype->size)))
        request_complete(library_progress, &exchange->send.request, MPI_SUCCESS);
    else
        transfer_send(&exchange->send, &envelope, from, false);
}

static int run(const struct buffer *from, void *copy, int destination, int send_tag, const struct buffer *to,
               int source, int receive_tag, struct comm *comm, MPI_Status *status, struct request **request)
{
    struct exchange on_stack, *exchange = request ? memory_allocate(sizeof *exchange) : &on_stack;
    exchange->from = *from;
    exchange->to = *to;
    exchange->copy = copy;
    exchange->unfinished = 2;
    datatype_retain(from->datatype);
    datatype_retain(to->datatype);
    request_create(&exchange->request, &exchange_class, &comm_retain(comm)->object);
    request_create(&exchange->receive.request, &receive_class, &comm->object);
    exchange->receive.request.on_complete = received;
    progress_check_events(library_progress);
    start_send(exchange, comm, destination, send_tag);
    receive_start(&exchange->receive, to, source, receive_tag);
    if (request) {
        *request = &exchange->request;
        return MPI_SUCCESS;
    }
    int error = request_await(library_progress, &exchange->request);
    request_fill_status(&exchange->request, status);
    if (error)
        operation_set_error_object(&comm->object);
    let_go(exchange);
    return error;
}

int p2p_exchange(const void *from, MPI_Count send_count, struct datatype *send_type, int destination,
                 int send_tag, void *to, MPI_Count receive_count, struct datatype *receive_type, int source,
                 int receive_tag, struct comm *comm, MPI_Status *status, struct request **request)
{
    return run(&(struct buffer){(void *)from, send_count, send_type}, NULL, destination, send_tag,
               &(struct buffer){to, receive_count, receive_type}, source, receive_tag, comm, status, request);
}

int p2p_replace(void *address, MPI_Count count, struct datatype *datatype, int destination, int send_tag,
                int source, int receive_tag, struct comm *comm, MPI_Status *status, struct request **request)
{
    MPI_Count bytes = destination == MPI_PROC_NULL ? 0 : count * datatype->size;
    void *copy = bytes ? malloc((size_t)bytes) : NULL;
    if (bytes && !copy)
        return error_detail(MPI_ERR_NO_MEM, "there is no memory for a copy of the %lld bytes",
                            (long long)bytes);
    if (bytes)
        datatype_pack(datatype, address, 0, copy, (size_t)bytes);
    return run(&(struct buffer){copy, bytes, datatype_predefined(MPI_BYTE)}, copy, destination, send_tag,
               &(struct buffer){address, count, datatype}, source, receive_tag, comm, status, request);
}
