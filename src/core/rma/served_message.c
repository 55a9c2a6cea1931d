#include "core/rma/served_message.h"

#include "base/memory.h"
#include "core/rma/packet_target.h"
#include "core/rma/window.h"

#include <sys/param.h>
#include <utlist.h>

struct served_message {
    struct transfer transfer;
    struct window_member *origin;
    struct rma_operation operation; /* of an accumulation, `offset` is how much of it is done */
    /* The start of a value whose rest comes in the next frame. */
    char partial[RMA_MAX_VALUE_BYTES];
    size_t partial_bytes;
    struct served_message *prev, *next;
};

static void on_complete(struct request *request)
{
    struct served_message *message = container_of(request, struct served_message, transfer.request);
    struct window_member *origin = message->origin;
    bool was_dropped = request->error == MPI_ERR_TRUNCATE;
    if (request->error && !was_dropped)
        origin->has_broken_off = true;
    DL_DELETE(origin->messages, message);
    datatype_release(message->operation.target.datatype);
    free(message);
    target_resume(origin);
}

static void accumulate(struct served_message *message, const void *operand, size_t length)
{
    message->operation.operand = operand;
    message->operation.length = length;
    rma_operation_apply(&message->operation);
    message->operation.offset += (MPI_Count)length;
}

/* An accumulation is atomic for each value, so only whole values are applied. */
static void accumulate_frame(struct transfer *transfer, UNUSED MPI_Count offset, const void *bytes,
                             size_t length)
{
    struct served_message *message = container_of(transfer, struct served_message, transfer);
    size_t value_bytes = (size_t)message->operation.target.datatype->basic->size;
    const char *rest = bytes;
    if (message->partial_bytes) {
        size_t taken = MIN(value_bytes - message->partial_bytes, length);
        memcpy(message->partial + message->partial_bytes, rest, taken);
        message->partial_bytes += taken;
        if (message->partial_bytes < value_bytes)
            return;
        accumulate(message, message->partial, value_bytes);
        rest += taken;
        length -= taken;
    }
    message->partial_bytes = length % value_bytes;
    size_t whole = length - message->partial_bytes;
    accumulate(message, rest, whole);
    memcpy(message->partial, rest + whole, message->partial_bytes);
}

void served_message_start(struct window_member *origin, const struct rma_operation *operation)
{
    struct served_message *message = memory_allocate(sizeof *message);
    *message = (struct served_message){.origin = origin, .operation = *operation};
    datatype_retain(operation->target.datatype);
    DL_APPEND(origin->messages, message);
    request_create(&message->transfer.request, &transfer_class, NULL);
    message->transfer.request.on_complete = on_complete;
    if (operation->kind == RMA_GET) {
        struct envelope envelope = packet_outgoing_envelope(origin, TAG_TO_ORIGIN);
        transfer_send(&message->transfer, &envelope, &operation->target, false);
        return;
    }
    struct envelope envelope = packet_incoming_envelope(origin, TAG_TO_TARGET);
    if (operation->kind == RMA_PUT)
        transfer_receive(&message->transfer, &envelope, &operation->target);
    else
        transfer_receive_into(&message->transfer, &envelope, (MPI_Count)operation->length, accumulate_frame);
}

void served_message_refuse(struct window_member *origin, enum rma_kind kind, int error)
{
    if (kind == RMA_GET) {
        struct envelope envelope = packet_outgoing_envelope(origin, TAG_TO_ORIGIN);
        transfer_send_error(&envelope, error);
        return;
    }
    struct rma_operation into_nothing = {.kind = RMA_PUT, .target.datatype = datatype_predefined(MPI_BYTE)};
    served_message_start(origin, &into_nothing);
}

bool served_message_is_accumulating(const struct window_member *origin)
{
    /* No operation starts behind one, so it is the last. */
    return origin->messages && origin->messages->prev->operation.kind == RMA_ACCUMULATE;
}

bool served_message_spans(const struct window_member *origin, uintptr_t first, uintptr_t end)
{
    for (const struct served_message *message = origin->messages; message; message = message->next) {
        const struct buffer *target = &message->operation.target;
        MPI_Count lowest = 0, highest = 0;
        if (target->count &&
            rma_find_span((MPI_Count)target->address, target->count, target->datatype, &lowest, &highest) &&
            (uintptr_t)lowest < end && first < (uintptr_t)highest)
            return true;
    }
    return false;
}

void served_message_fail_all(struct window_member *origin, int error)
{
    struct served_message *message, *next;
    DL_FOREACH_SAFE (origin->messages, message, next)
        transfer_abandon(&message->transfer, error);
}
