#include "core/p2p/buffered_send.h"

#include "base/memory.h"
#include "core/comm/completed_request.h"
#include "core/comm/session.h"
#include "core/engine/library_engine.h"
#include "core/p2p/p2p_request.h"
#include "core/progress/progress.h"
#include "core/progress/progress_thread.h"
#include "core/progress/wait_description.h"
#include "core/runtime/error_detail.h"

#include <stdlib.h>

/* A message whose send is incomplete, or a flush, which waits for the messages before it. */
struct buffered_item {
    struct transfer transfer;
    struct attached_buffer *attached; /* NULL once it has left its queue */
    bool is_flush;
    MPI_Count cost; /* its share of the attached buffer */
    struct buffered_item *prev, *next;
    unsigned char bytes[];
};

struct attached_buffer {
    struct comm_part part;
    void *address;
    MPI_Count size, used;
    struct buffered_item *items; /* oldest first; never begins with a flush */
};

int buffered_overhead = MPI_BSEND_OVERHEAD;
static struct attached_buffer *process_buffer;

static struct attached_buffer *attached_to(void *owner)
{
    if (!owner)
        return process_buffer;
    if (((struct object *)owner)->kind == OBJECT_SESSION)
        return ((struct session *)owner)->buffer;
    return (struct attached_buffer *)((struct comm *)owner)->parts[COMM_PART_BUFFER];
}

static void set_attached(void *owner, struct attached_buffer *buffer)
{
    if (!owner)
        process_buffer = buffer;
    else if (((struct object *)owner)->kind == OBJECT_SESSION)
        ((struct session *)owner)->buffer = buffer;
    else
        ((struct comm *)owner)->parts[COMM_PART_BUFFER] = (struct comm_part *)buffer;
}

static struct buffered_item *item_of(struct request *request)
{
    return container_of(request, struct buffered_item, transfer.request);
}

static void dequeue(struct attached_buffer *buffer, struct buffered_item *item)
{
    DL_DELETE(buffer->items, item);
    buffer->used -= item->cost;
    item->attached = NULL;
}

static void complete_due_flushes(struct attached_buffer *buffer)
{
    while (buffer->items && buffer->items->is_flush) {
        struct buffered_item *flush = buffer->items;
        dequeue(buffer, flush);
        request_complete(library_progress, &flush->transfer.request, MPI_SUCCESS);
    }
}

/* Nobody waits for a buffered send, so its error has no place to go. */
static void on_send_complete(struct request *request)
{
    struct buffered_item *item = item_of(request);
    struct attached_buffer *buffer = item->attached;
    if (buffer) {
        dequeue(buffer, item);
        complete_due_flushes(buffer);
    }
    progress_thread_release(library_progress);
    free(item);
}

static bool has_room(const struct attached_buffer *buffer, MPI_Count cost)
{
    return buffer->address == MPI_BUFFER_AUTOMATIC || buffer->used + cost <= buffer->size;
}

/* The communicator's own buffer, else its session's, else that of the process. */
static struct attached_buffer *buffer_for(struct comm *comm)
{
    if (attached_to(comm))
        return attached_to(comm);
    return comm->session && comm->session->buffer ? comm->session->buffer : process_buffer;
}

int buffered_send(const struct buffer *data, int destination, int tag, struct comm *comm)
{
    if (destination == MPI_PROC_NULL)
        return MPI_SUCCESS;
    MPI_Count bytes = data->count * data->datatype->size;
    MPI_Count cost = bytes + buffered_overhead;
    struct attached_buffer *buffer = buffer_for(comm);
    if (!buffer)
        return error_detail(MPI_ERR_BUFFER, "no buffer is attached for the message of %lld bytes",
                            (long long)bytes);
    if (buffer->items) /* earlier messages may complete, and make room */
        progress_poll(library_progress);
    if (!has_room(buffer, cost))
        return error_detail(MPI_ERR_BUFFER,
                            "the message needs %lld bytes, but the attached buffer has %lld free",
                            (long long)cost, (long long)(buffer->size - buffer->used));
    progress_check_events(library_progress);
    struct envelope envelope = envelope_to(comm, destination, tag);
    if (data->datatype->dense && transfer_send_now(&envelope, buffer_start(data), (size_t)bytes))
        return MPI_SUCCESS;
    if (envelope.context->error)
        return comm_check_usable(comm);
    if (!process_is_live(envelope.peer))
        return process_explain(envelope.peer);
    struct buffered_item *item = malloc(sizeof *item + (size_t)bytes);
    if (!item)
        return error_detail(MPI_ERR_BUFFER, "there is no memory for the message of %lld bytes",
                            (long long)bytes);
    *item = (struct buffered_item){.attached = buffer, .cost = cost};
    request_create(&item->transfer.request, &transfer_class, NULL);
    transfer_send_copy(&item->transfer, &envelope, data, item->bytes);
    if (item->transfer.request.complete) {
        free(item);
        return MPI_SUCCESS;
    }
    item->transfer.request.on_complete = on_send_complete;
    buffer->used += cost;
    DL_APPEND(buffer->items, item);
    /* The application has no request to wait for, and may not call MPI again for long. */
    progress_thread_hold(library_progress);
    return MPI_SUCCESS;
}

static void destroy_attached(struct comm_part *part)
{
    struct attached_buffer *buffer = (struct attached_buffer *)part;
    while (buffer->items) {
        dequeue(buffer, buffer->items);
        complete_due_flushes(buffer);
    }
    free(buffer);
}

int buffered_attach(void *owner, void *address, MPI_Count size)
{
    if (attached_to(owner))
        return error_detail(MPI_ERR_BUFFER, "a buffer is attached already");
    if (!address && size)
        return error_detail(MPI_ERR_BUFFER, "buffer is NULL, but size is %lld", (long long)size);
    struct attached_buffer *buffer = memory_allocate(sizeof *buffer);
    *buffer = (struct attached_buffer){.part.destroy = destroy_attached,
                                       .address = address,
                                       .size = address == MPI_BUFFER_AUTOMATIC ? 0 : size};
    set_attached(owner, buffer);
    return MPI_SUCCESS;
}

static void release_flush(struct request *request)
{
    object_destroy(&request->object);
    free(item_of(request));
}

/* A flush is hopeless when the oldest message is. */
static int diagnose_flush(struct request *request)
{
    struct attached_buffer *buffer = item_of(request)->attached;
    return buffer ? transfer_diagnose(&buffer->items->transfer.request) : MPI_SUCCESS;
}

static void abandon_flush(struct request *request, int error)
{
    struct attached_buffer *buffer = item_of(request)->attached;
    dequeue(buffer, item_of(request));
    transfer_abandon(&buffer->items->transfer, error);
    request_complete(library_progress, request, error);
}

static void describe_flush(struct request *request, struct wait_description *description)
{
    const struct buffered_item *flush = item_of(request);
    wait_description_begin(description, WAIT_ALL_OF);
    for (struct buffered_item *item = flush->attached->items; item != flush; item = item->next)
        if (!item->is_flush)
            request_describe(&item->transfer.request, description);
    wait_description_end(description);
}

static struct request *start_flush(struct attached_buffer *buffer)
{
    static const struct request_class class = {.release = release_flush,
                                               .diagnose = diagnose_flush,
                                               .abandon = abandon_flush,
                                               .describe = describe_flush};
    if (!buffer || !buffer->items)
        return request_create_completed(NULL, MPI_SUCCESS, 0);
    struct buffered_item *flush = memory_allocate(sizeof *flush);
    *flush = (struct buffered_item){.attached = buffer, .is_flush = true};
    request_create(&flush->transfer.request, &class, NULL);
    DL_APPEND(buffer->items, flush);
    return &flush->transfer.request;
}

int buffered_flush(void *owner, struct request **request)
{
    struct request *flush = start_flush(attached_to(owner));
    if (request) {
        *request = flush;
        return MPI_SUCCESS;
    }
    int error = request_await(library_progress, flush);
    flush->class->release(flush);
    return error;
}

void buffered_drop(void *owner)
{
    if (attached_to(owner))
        destroy_attached(&attached_to(owner)->part);
    set_attached(owner, NULL);
}

int buffered_detach(void *owner, void *address_out, MPI_Count *size)
{
    int error = buffered_flush(owner, NULL);
    struct attached_buffer *buffer = attached_to(owner);
    /* Libraries detach to learn whether the application has a buffer, so having none is no error. */
    *(void **)address_out = buffer ? buffer->address : NULL;
    *size = buffer ? buffer->size : 0;
    buffered_drop(owner);
    return error;
}
