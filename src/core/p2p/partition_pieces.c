#include "core/p2p/partition_pieces.h"

#include "core/engine/library_engine.h"
#include "core/runtime/free_list.h"

#include <utlist.h>

static struct free_list piece_pool;

struct buffer partitioned_elements(const struct partitioned *operation, MPI_Count first, MPI_Count count)
{
    const struct buffer *whole = &operation->buffer;
    uintptr_t address = (uintptr_t)whole->address + (uintptr_t)(first * whole->datatype->extent);
    return (struct buffer){(void *)address, count, whole->datatype};
}

void partitioned_hold(struct partitioned *operation)
{
    operation->is_held = true;
}

void partitioned_let_go(struct partitioned *operation)
{
    if (operation->resume)
        operation->resume(operation);
    operation->is_held = false;
    if (!operation->under_way && !operation->expects_more)
        request_complete(library_progress, &operation->transfer.request, operation->error);
}

static void finish_piece(struct request *request)
{
    struct piece_transfer *piece = container_of(request, struct piece_transfer, transfer.request);
    struct partitioned *operation = piece->operation;
    bool was_held = operation->is_held;
    partitioned_hold(operation);
    DL_DELETE(operation->under_way, piece);
    if (!operation->error)
        operation->error = request->error;
    if (piece->on_complete)
        piece->on_complete(piece);
    free_list_put(&piece_pool, piece);
    if (!was_held)
        partitioned_let_go(operation);
}

struct piece_transfer *piece_transfer_create(struct partitioned *operation,
                                             void (*on_complete)(struct piece_transfer *piece))
{
    struct piece_transfer *piece = free_list_take(&piece_pool, sizeof *piece);
    request_create(&piece->transfer.request, &transfer_class, NULL);
    piece->transfer.request.on_complete = finish_piece;
    piece->operation = operation;
    piece->on_complete = on_complete;
    DL_APPEND(operation->under_way, piece);
    return piece;
}
