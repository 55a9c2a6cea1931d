#include "core/rma/pending_operation.h"

#include "base/memory.h"
#include "core/datatype/pack.h"
#include "core/engine/library_engine.h"
#include "core/rma/window.h"
#include "core/rma/window_wait_description.h"

#include <assert.h>
#include <utlist.h>

struct pending_operation {
    struct request request;
    struct window_member *target;
    struct buffer buffer;
    uint64_t number; /* that its PACKET_DATA carry; 0 if it has a message */
    size_t length, arrived;
    struct pending_operation *prev, *next; /* in its member's list, until it completes */

    /* If the user has the request. */
    struct window *window;     /* NULL once that is freed, when the request is complete */
    struct comm *handler_comm; /* from then on; it has the window's error handler */
    struct pending_operation *prev_request, *next_request;

    struct transfer message[]; /* one or none */
};

static void release(struct request *request)
{
    struct pending_operation *operation = (struct pending_operation *)request;
    if (operation->window)
        DL_DELETE2(operation->window->requests, operation, prev_request, next_request);
    if (operation->handler_comm)
        comm_release(operation->handler_comm);
    datatype_release(operation->buffer.datatype);
    object_destroy(&request->object);
    free(operation);
}

static void describe(struct request *request, struct wait_description *description)
{
    window_wait_add_reply(description, ((const struct pending_operation *)request)->target);
}

static struct pending_operation *create(struct window_member *target, struct buffer buffer, bool has_message,
                                        struct request **request)
{
    static const struct request_class class = {.release = release, .describe = describe};
    struct window *window = target->window;
    struct pending_operation *operation =
        memory_allocate(sizeof *operation + (has_message ? sizeof *operation->message : 0));
    *operation = (struct pending_operation){.target = target, .buffer = buffer};
    request_create(&operation->request, &class, &window->object);
    datatype_retain(buffer.datatype);
    operation->request.orphaned = !request;
    DL_APPEND(target->pending, operation);
    target->pending_replies++;
    if (request) {
        operation->window = window;
        DL_APPEND2(window->requests, operation, prev_request, next_request);
        *request = &operation->request;
    }
    return operation;
}

static void finish(struct pending_operation *operation, int error)
{
    DL_DELETE(operation->target->pending, operation);
    operation->target->pending_replies--;
    request_complete(library_progress, &operation->request, error);
}

uint64_t pending_expect_data(struct window_member *target, struct buffer result, size_t length,
                             struct request **request)
{
    struct pending_operation *operation = create(target, result, false, request);
    operation->number = ++target->window->fetch_count;
    operation->length = length;
    return operation->number;
}

void pending_take_data(struct window_member *target, const struct packet *packet)
{
    struct pending_operation *operation;
    DL_SEARCH_SCALAR(target->pending, operation, number, packet->fetch);
    if (!operation)
        return; /* an earlier fragment has failed */
    assert(packet->offset == operation->arrived && packet->length <= operation->length - operation->arrived);
    if (!packet->value)
        datatype_unpack(operation->buffer.datatype, operation->buffer.address, (MPI_Count)packet->offset,
                        packet + 1, packet->length);
    operation->arrived += packet->length;
    if (operation->arrived == operation->length || packet->value)
        finish(operation, packet->value);
}

static void on_message_complete(struct request *request)
{
    struct pending_operation *operation =
        (struct pending_operation *)((char *)request - offsetof(struct pending_operation, message));
    if (request->error)
        operation->target->deferred_error = request->error;
    finish(operation, request->error);
}

void pending_start_message(struct window_member *target, enum rma_kind kind, struct buffer buffer,
                           struct request **request)
{
    struct transfer *message = create(target, buffer, true, request)->message;
    request_create(&message->request, &transfer_class, NULL);
    message->request.on_complete = on_message_complete;
    if (kind == RMA_GET) {
        struct envelope envelope = packet_incoming_envelope(target, TAG_TO_ORIGIN);
        transfer_receive(message, &envelope, &buffer);
    } else {
        struct envelope envelope = packet_outgoing_envelope(target, TAG_TO_TARGET);
        transfer_send(message, &envelope, &buffer, false);
    }
}

void pending_fail_all(struct window_member *target, int error)
{
    struct pending_operation *operation, *next;
    DL_FOREACH_SAFE (target->pending, operation, next) {
        if (operation->number)
            finish(operation, error);
        else
            transfer_abandon(operation->message, error);
    }
}

/* Unlike a window, a communicator lives as long as a request or an error handler needs it. */
void pending_detach_requests(struct window *window)
{
    struct comm *comm = window->comm;
    if (!window->requests)
        return;
    errhandler_release(comm->errors.handler);
    comm->errors.handler = errhandler_retain(window->errors.handler);
    for (struct pending_operation *operation = window->requests; operation;
         operation = operation->next_request) {
        assert(operation->request.complete);
        operation->window = NULL;
        operation->handler_comm = comm_retain(comm);
        operation->request.parent = &comm->object;
    }
    window->requests = NULL;
}
