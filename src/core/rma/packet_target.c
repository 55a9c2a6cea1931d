#include "core/rma/packet_target.h"

#include "base/memory.h"
#include "core/datatype/contiguous_runs.h"
#include "core/datatype/serialize.h"
#include "core/engine/library_engine.h"
#include "core/rma/packet_lock.h"
#include "core/rma/window.h"

#include <assert.h>

struct run_check {
    const struct attached_memory *attachments;
    uintptr_t start;
};

static bool is_run_attached(void *context, MPI_Count displacement, MPI_Count length)
{
    const struct run_check *check = context;
    uintptr_t first = check->start + (uintptr_t)displacement;
    return attached_memory_covers(check->attachments, first, first + (uintptr_t)length);
}

static bool is_in_range(const struct window *window, const struct packet *packet, const struct datatype *type)
{
    MPI_Count first = 0, end = 0;
    if (!rma_find_span((MPI_Count)packet->address, (MPI_Count)packet->count, type, &first, &end) || first < 0)
        return false;
    if (window->flavor != MPI_WIN_FLAVOR_DYNAMIC)
        return end <= window->members[window->comm->rank].size;
    if (attached_memory_covers(&window->attachments, (uintptr_t)first, (uintptr_t)end))
        return true;
    /* The holes of a datatype need not be attached. */
    struct run_check check = {.attachments = &window->attachments, .start = packet->address};
    return !type->dense && datatype_visit_runs(type, (MPI_Count)packet->offset, (MPI_Count)packet->length,
                                               is_run_attached, &check);
}

static void reply_with_data(struct window *window, const struct packet *packet, int error, const void *data)
{
    struct packet reply = {.kind = PACKET_DATA,
                           .value = error,
                           .fetch = packet->fetch,
                           .offset = packet->offset,
                           .length = packet->length};
    packet_send(window, packet->rank, reply, data, error ? 0 : packet->length);
}

static void apply(struct window *window, const struct packet *packet, struct datatype *type)
{
    void *address = (void *)((uintptr_t)window->members[window->comm->rank].base + packet->address);
    struct rma_operation operation = {
        .kind = packet->kind,
        .target = {.address = address, .count = (MPI_Count)packet->count, .datatype = type},
        .offset = (MPI_Count)packet->offset,
        .length = packet->length,
        .operand = (const char *)(packet + 1) + packet->datatype_bytes};
    if (packet->kind == PACKET_GET && type->dense) {
        reply_with_data(window, packet, MPI_SUCCESS, buffer_start(&operation.target) + packet->offset);
        return;
    }
    if (packet->kind == PACKET_ACCUMULATE)
        operation.op = op_predefined((MPI_Op)(intptr_t)packet->value);
    if (packet->fetch)
        operation.former = memory_allocate(packet->length);
    rma_operation_apply(&operation);
    if (packet->fetch)
        reply_with_data(window, packet, MPI_SUCCESS, operation.former);
    free(operation.former);
}

static void serve_operation(struct window *window, const struct packet *packet)
{
    struct datatype *type = NULL;
    int error = MPI_SUCCESS;
    if (packet->basic)
        type = datatype_predefined((MPI_Datatype)(intptr_t)packet->basic);
    else
        error = datatype_deserialize(packet + 1, packet->datatype_bytes, &type);
    if (!error) {
        bool fits = packet_fits_datatype(packet, type);
        assert(fits);
        if (fits && is_in_range(window, packet, type))
            apply(window, packet, type);
        else
            error = MPI_ERR_RMA_RANGE;
        datatype_release(type);
    }
    if (error && packet->fetch)
        reply_with_data(window, packet, error, NULL);
    else if (error)
        window->members[packet->rank].error = error;
}

static void confirm_operations(struct window *window, int rank)
{
    packet_send(window, rank, (struct packet){.kind = PACKET_DONE, .value = window->members[rank].error},
                NULL, 0);
    window->members[rank].error = MPI_SUCCESS;
}

void target_handle_packet(struct window *window, const struct packet *packet)
{
    int rank = packet->rank;
    switch (packet->kind) {
    case PACKET_FLUSH:
        confirm_operations(window, rank);
        break;
    case PACKET_LOCK:
        packet_lock_request(window, rank, packet->value);
        break;
    case PACKET_UNLOCK:
        confirm_operations(window, rank);
        packet_lock_release(window, rank);
        break;
    case PACKET_ABANDON_LOCK:
        packet_lock_lose_member(window, rank);
        break;
    case PACKET_ASK_RECEIPT:
        packet_send(window, rank, (struct packet){.kind = PACKET_RECEIPT, .length = packet->length}, NULL, 0);
        break;
    case PACKET_WATCH:
        window->members[rank].is_watching = true;
        break;
    case PACKET_POST:
        window->members[rank].posts++;
        break;
    case PACKET_COMPLETE:
        window->members[rank].completions++;
        break;
    default:
        serve_operation(window, packet);
    }
}

void target_announce_free(struct window *window)
{
    for (int rank = 0; rank < window->comm->size; rank++)
        if (window->members[rank].is_watching || window->members[rank].requested_lock)
            packet_send(window, rank, (struct packet){.kind = PACKET_FREED}, NULL, 0);
    progress_flush(library_progress);
}
