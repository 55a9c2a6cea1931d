#include "core/rma/origin.h"

#include "base/memory.h"
#include "core/engine/library_engine.h"
#include "core/progress/wait.h"
#include "core/rma/window.h"
#include "core/runtime/error_detail.h"

#include <assert.h>
#include <utlist.h>

/* Notices take no credit, and are copied if they cannot leave at once. So an origin counts the bytes that its
 * operations move, either way, until the target gives a receipt. That bounds the copies at both ends. */
enum {
    PACKET_COST = 256, /* the header, and the records of a queued packet */
    RECEIPT_INTERVAL = 512 * 1024,
    MOST_FOR_MEMBER = 2 * 1024 * 1024,
    MOST_FOR_WINDOW = 8 * 1024 * 1024,
};

/* An operation that waits for data from its target. */
struct fetch {
    struct request request;
    uint64_t number;
    struct buffer result;
    size_t length, arrived;
    struct fetch *prev, *next; /* in its member's list, until it completes */

    /* If the user has the request. */
    struct window *window;  /* NULL once that is freed */
    struct comm *successor; /* from then on; it has the window's error handler */
    struct fetch *prev_request, *next_request;
};

static void release_fetch(struct request *request)
{
    struct fetch *fetch = (struct fetch *)request;
    if (fetch->window)
        DL_DELETE2(fetch->window->requests, fetch, prev_request, next_request);
    if (fetch->successor)
        comm_release(fetch->successor);
    datatype_release(fetch->result.datatype);
    object_destroy(&request->object);
    free(fetch);
}

static uint64_t start_fetch(struct window *window, int rank, struct buffer result, size_t length,
                            struct request **request)
{
    static const struct request_class class = {.release = release_fetch};
    struct fetch *fetch = memory_allocate(sizeof *fetch);
    *fetch = (struct fetch){.number = ++window->fetch_count, .result = result, .length = length};
    request_create(&fetch->request, &class, &window->object);
    datatype_retain(result.datatype);
    fetch->request.orphaned = !request;
    DL_APPEND(window->members[rank].fetches, fetch);
    window->members[rank].awaited++;
    if (request) {
        fetch->window = window;
        DL_APPEND2(window->requests, fetch, prev_request, next_request);
        *request = &fetch->request;
    }
    return fetch->number;
}

static void finish_fetch(struct member_state *member, struct fetch *fetch, int error)
{
    DL_DELETE(member->fetches, fetch);
    member->awaited--;
    request_complete(library_progress, &fetch->request, error);
}

/* Unlike a window, a communicator lives as long as a request or an error handler needs it. */
void origin_detach_requests(struct window *window)
{
    struct comm *comm = window->comm;
    if (!window->requests)
        return;
    errhandler_release(comm->errors.handler);
    comm->errors.handler = errhandler_retain(window->errors.handler);
    for (struct fetch *fetch = window->requests; fetch; fetch = fetch->next_request) {
        assert(fetch->request.complete);
        fetch->window = NULL;
        fetch->successor = comm_retain(comm);
        fetch->request.parent = &comm->object;
    }
    window->requests = NULL;
}

static void ask_for_receipt(struct window *window, int rank)
{
    struct member_state *member = &window->members[rank];
    packet_send(window, rank, (struct packet){.kind = PACKET_ASK_RECEIPT, .length = member->unasked}, NULL,
                0);
    window->unasked -= member->unasked;
    member->unasked = 0;
}

static void count_in_flight(struct window *window, int rank, size_t bytes)
{
    struct member_state *member = &window->members[rank];
    member->in_flight += bytes;
    member->unasked += bytes;
    window->in_flight += bytes;
    window->unasked += bytes;
    if (member->unasked >= RECEIPT_INTERVAL)
        ask_for_receipt(window, rank);
}

static int wait_for_room(struct window *window, int rank)
{
    for (struct waiter waiter = {0};; progress_wait(library_progress, &waiter)) {
        int error = window_check_member(window, rank);
        bool is_window_full = window->in_flight > MOST_FOR_WINDOW;
        if (error || (!is_window_full && window->members[rank].in_flight <= MOST_FOR_MEMBER))
            return error;
        for (int other = 0; is_window_full && window->unasked; other++)
            if (window->members[other].unasked)
                ask_for_receipt(window, other);
    }
}

/* Names the target in few bytes where it can. The caller frees `description`. */
static int describe_target(struct packet *packet, const struct rma_operation *operation, void **description)
{
    const struct datatype *type = operation->target.datatype;
    const struct datatype *unit =
        operation->kind == RMA_ACCUMULATE ? type->basic : datatype_predefined(MPI_BYTE);
    if (type->dense && unit->dense && object_is_predefined(&unit->object)) {
        packet->address += (uint64_t)type->true_lower_bound;
        packet->basic = unit->object.integer;
        packet->count = operation->length / (size_t)unit->size;
        return MPI_SUCCESS;
    }
    size_t bytes = 0;
    int error = datatype_serialize(type, description, &bytes);
    packet->datatype_bytes = bytes;
    return error;
}

/* `body` is the description of the target datatype, or NULL. It is freed here. */
static int send_pieces(struct window *window, int rank, const struct rma_operation *operation,
                       struct packet packet, struct buffer data, char *body)
{
    size_t unit = operation->kind == RMA_ACCUMULATE ? (size_t)operation->target.datatype->basic->size : 1;
    size_t longest = packet_longest_piece(packet.datatype_bytes) / unit * unit, total = operation->length;
    size_t operands = data.datatype ? 1 + (operation->kind == RMA_SWAP) : 0;
    bool is_direct = !body && operands && data.datatype->dense, needs_packing = operands && !is_direct;
    if (needs_packing)
        body = memory_resize(body, packet.datatype_bytes + operands * (total < longest ? total : longest), 1);
    int error = MPI_SUCCESS;
    for (; packet.offset < total && !(error = wait_for_room(window, rank)); packet.offset += packet.length) {
        packet.length = total - packet.offset < longest ? total - packet.offset : longest;
        if (needs_packing)
            datatype_pack(data.datatype, data.address, (MPI_Count)packet.offset, body + packet.datatype_bytes,
                          operands * packet.length);
        packet_send(window, rank, packet, is_direct ? buffer_start(&data) + packet.offset : body,
                    packet.datatype_bytes + operands * packet.length);
        window->members[rank].has_unconfirmed |= operation->kind != RMA_GET;
        count_in_flight(window, rank, PACKET_COST + packet.datatype_bytes + packet.length);
    }
    free(body);
    return error;
}

int origin_send_operation(struct window *window, int rank, struct rma_operation operation, struct buffer data,
                          struct buffer result, struct request **request)
{
    struct packet packet = {.kind = operation.kind,
                            .value = operation.op ? operation.op->object.integer : 0,
                            .address = (uintptr_t)operation.target.address,
                            .count = (uint64_t)operation.target.count};
    void *description = NULL;
    int error = describe_target(&packet, &operation, &description);
    if (error)
        return error;
    if (result.datatype)
        packet.fetch = start_fetch(window, rank, result, operation.length, request);
    error = send_pieces(window, rank, &operation, packet, data, description);
    if (error)
        origin_give_up(window, rank);
    if (request && result.datatype)
        return MPI_SUCCESS; /* the request has any error */
    if (request && !error)
        *request = request_create_completed(NULL, MPI_SUCCESS, 0);
    return error;
}

void origin_signal(struct window *window, int rank, enum packet_kind kind, int value)
{
    struct member_state *member = &window->members[rank];
    if (kind == PACKET_FLUSH || kind == PACKET_LOCK || kind == PACKET_UNLOCK)
        member->awaited++;
    if (kind == PACKET_FLUSH || kind == PACKET_UNLOCK || kind == PACKET_COMPLETE)
        member->has_unconfirmed = false;
    packet_send(window, rank, (struct packet){.kind = kind, .value = value}, NULL, 0);
    progress_flush(library_progress);
}

/* A member can free the window ahead of the others only after some process has ended. */
void origin_watch(struct window *window, int rank)
{
    if (likely(!library_engine->ended_count) || window->members[rank].is_watched)
        return;
    window->members[rank].is_watched = true;
    origin_signal(window, rank, PACKET_WATCH, 0);
}

static int explain_deferred_error(const struct member_state *member, int rank)
{
    if (member->lost_holder >= 0)
        return window_explain_lost_lock(member->deferred_error, rank, member->lost_holder);
    if (member->deferred_error == MPI_ERR_RMA_RANGE)
        return error_detail(MPI_ERR_RMA_RANGE, "an operation reached outside the memory that rank %d exposes",
                            rank);
    if (member->deferred_error == MPI_ERR_RMA_SYNC)
        return error_detail(MPI_ERR_RMA_SYNC, "rank %d is locked already, by another thread", rank);
    return error_detail(member->deferred_error, "rank %d could not rebuild an operation's target_datatype",
                        rank);
}

int origin_await(struct window *window, int rank)
{
    struct member_state *member = &window->members[rank];
    int error = MPI_SUCCESS;
    for (struct waiter waiter = {0}; !(error = window_check_member(window, rank)) && member->awaited;)
        progress_wait(library_progress, &waiter);
    if (error)
        origin_give_up(window, rank);
    else if (member->deferred_error)
        error = explain_deferred_error(member, rank);
    member->deferred_error = MPI_SUCCESS;
    return error;
}

static void take_data(struct member_state *member, const struct packet *packet)
{
    struct fetch *fetch;
    DL_SEARCH_SCALAR(member->fetches, fetch, number, packet->fetch);
    if (!fetch)
        return; /* an earlier piece has failed */
    assert(packet->offset == fetch->arrived && packet->length <= fetch->length - fetch->arrived);
    if (!packet->value)
        datatype_unpack(fetch->result.datatype, fetch->result.address, (MPI_Count)packet->offset, packet + 1,
                        packet->length);
    fetch->arrived += packet->length;
    if (fetch->arrived == fetch->length || packet->value)
        finish_fetch(member, fetch, packet->value);
}

void origin_take_reply(struct window *window, const struct packet *packet)
{
    struct member_state *member = &window->members[packet->rank];
    if (packet->value) {
        member->deferred_error = packet->value;
        member->lost_holder = packet->kind == PACKET_LOCK_REFUSED ? (int)packet->address : -1;
    }
    if (packet->kind == PACKET_DATA) {
        take_data(member, packet);
    } else if (packet->kind == PACKET_RECEIPT) {
        assert(packet->length <= member->in_flight - member->unasked);
        member->in_flight -= packet->length;
        window->in_flight -= packet->length;
    } else {
        assert(member->awaited);
        member->awaited--;
    }
}

void origin_give_up(struct window *window, int rank)
{
    struct member_state *member = &window->members[rank];
    struct fetch *fetch, *next;
    window->in_flight -= member->in_flight;
    window->unasked -= member->unasked;
    member->in_flight = member->unasked = 0;
    DL_FOREACH_SAFE (member->fetches, fetch, next)
        finish_fetch(member, fetch, window_check_member(window, rank));
}
