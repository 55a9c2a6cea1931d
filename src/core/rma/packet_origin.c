#include "core/rma/packet_origin.h"

#include "base/memory.h"
#include "core/comm/completed_request.h"
#include "core/datatype/pack.h"
#include "core/datatype/serialize.h"
#include "core/engine/engine.h"
#include "core/engine/library_engine.h"
#include "core/progress/wait.h"
#include "core/rma/lost_member.h"
#include "core/rma/window.h"
#include "core/rma/window_wait_description.h"
#include "core/runtime/error_detail.h"

#include <assert.h>
#include <utlist.h>

/* Active messages take no credit, and are copied if they cannot leave at once. So an origin counts the bytes
 * that its operations move, either way, until the target gives a receipt. That bounds the copies at both
 * ends. */
enum {
    PACKET_COST = 256, /* the header, and the records of a queued packet */
    RECEIPT_INTERVAL = 512 * 1024,
    MAX_IN_FLIGHT_PER_TARGET = 2 * 1024 * 1024,
    MAX_IN_FLIGHT_PER_WINDOW = 8 * 1024 * 1024,
};

/* An operation that waits for data from its target. */
struct fetch_request {
    struct request request;
    uint64_t number;
    int rank; /* of the target */
    struct buffer result;
    size_t length, arrived;
    struct fetch_request *prev, *next; /* in its member's list, until it completes */

    /* If the user has the request. */
    struct window *window;     /* NULL once that is freed, when the request is complete */
    struct comm *handler_comm; /* from then on; it has the window's error handler */
    struct fetch_request *prev_request, *next_request;
};

static void release_fetch(struct request *request)
{
    struct fetch_request *fetch = (struct fetch_request *)request;
    if (fetch->window)
        DL_DELETE2(fetch->window->requests, fetch, prev_request, next_request);
    if (fetch->handler_comm)
        comm_release(fetch->handler_comm);
    datatype_release(fetch->result.datatype);
    object_destroy(&request->object);
    free(fetch);
}

static void describe_fetch(struct request *request, struct wait_description *description)
{
    const struct fetch_request *fetch = (const struct fetch_request *)request;
    window_wait_add(description, WAIT_PEER_REPLY, fetch->window, fetch->rank);
}

static uint64_t start_fetch(struct window *window, int rank, struct buffer result, size_t length,
                            struct request **request)
{
    static const struct request_class class = {.release = release_fetch, .describe = describe_fetch};
    struct fetch_request *fetch = memory_allocate(sizeof *fetch);
    *fetch = (struct fetch_request){
        .number = ++window->fetch_count, .rank = rank, .result = result, .length = length};
    request_create(&fetch->request, &class, &window->object);
    datatype_retain(result.datatype);
    fetch->request.orphaned = !request;
    DL_APPEND(window->members[rank].fetches, fetch);
    window->members[rank].pending_replies++;
    if (request) {
        fetch->window = window;
        DL_APPEND2(window->requests, fetch, prev_request, next_request);
        *request = &fetch->request;
    }
    return fetch->number;
}

static void finish_fetch(struct window_member *member, struct fetch_request *fetch, int error)
{
    DL_DELETE(member->fetches, fetch);
    member->pending_replies--;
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
    for (struct fetch_request *fetch = window->requests; fetch; fetch = fetch->next_request) {
        assert(fetch->request.complete);
        fetch->window = NULL;
        fetch->handler_comm = comm_retain(comm);
        fetch->request.parent = &comm->object;
    }
    window->requests = NULL;
}

static void ask_for_receipt(struct window *window, int rank)
{
    struct window_member *member = &window->members[rank];
    packet_send(window, rank,
                (struct packet){.kind = PACKET_ASK_RECEIPT, .length = member->unrequested_receipts}, NULL, 0);
    window->unrequested_receipts -= member->unrequested_receipts;
    member->unrequested_receipts = 0;
}

static void count_in_flight(struct window *window, int rank, size_t bytes)
{
    struct window_member *member = &window->members[rank];
    member->in_flight += bytes;
    member->unrequested_receipts += bytes;
    window->in_flight += bytes;
    window->unrequested_receipts += bytes;
    if (member->unrequested_receipts >= RECEIPT_INTERVAL)
        ask_for_receipt(window, rank);
}

/* A wait that needs only the library of the member, and no call by it. */
struct origin_wait {
    struct window *window;
    int rank;
    int error;
};

static bool is_window_full(const struct window *window)
{
    return window->in_flight > MAX_IN_FLIGHT_PER_WINDOW;
}

static bool is_target_full(const struct window *window, int rank)
{
    return window->members[rank].in_flight > MAX_IN_FLIGHT_PER_TARGET;
}

static bool has_room(void *subject)
{
    struct origin_wait *wait = subject;
    struct window *window = wait->window;
    wait->error = window_check_member(window, wait->rank);
    if (wait->error)
        return true;
    if (!is_window_full(window))
        return !is_target_full(window, wait->rank);
    /* Many targets can fill the window although none has had enough to be asked for a receipt. */
    for (int rank = 0; window->unrequested_receipts; rank++)
        if (window->members[rank].unrequested_receipts)
            ask_for_receipt(window, rank);
    return false;
}

static void describe_room(void *subject, struct wait_description *description)
{
    const struct origin_wait *wait = subject;
    const struct window *window = wait->window;
    wait_description_begin(description, WAIT_ALL_OF);
    if (is_target_full(window, wait->rank))
        window_wait_add(description, WAIT_PEER_REPLY, window, wait->rank);
    if (is_window_full(window)) {
        wait_description_begin(description, WAIT_ANY_OF);
        for (int rank = 0; rank < window->comm->size; rank++)
            if (window->members[rank].in_flight)
                window_wait_add(description, WAIT_PEER_REPLY, window, rank);
        wait_description_end(description);
    }
    wait_description_end(description);
}

static int wait_for_room(struct window *window, int rank)
{
    static const struct wait_class class = {.is_over = has_room, .describe = describe_room};
    struct origin_wait wait = {.window = window, .rank = rank};
    wait_until(library_progress, &class, &wait);
    return wait.error;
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
static int send_fragments(struct window *window, int rank, const struct rma_operation *operation,
                          struct packet packet, struct buffer data, char *body)
{
    /* An accumulation is atomic for each value, so no fragment may end inside one. */
    size_t unit = operation->kind == RMA_ACCUMULATE ? (size_t)operation->target.datatype->basic->size : 1;
    size_t max_length = packet_max_fragment(packet.datatype_bytes) / unit * unit;
    size_t total = operation->length;
    size_t operands = 0;
    if (data.datatype)
        operands = operation->kind == RMA_COMPARE_AND_SWAP ? 2 : 1;
    bool is_direct = !body && operands && data.datatype->dense;
    bool needs_packing = operands && !is_direct;
    if (needs_packing)
        body = memory_resize(body,
                             packet.datatype_bytes + operands * (total < max_length ? total : max_length), 1);
    int error = MPI_SUCCESS;
    for (; packet.offset < total; packet.offset += packet.length) {
        error = wait_for_room(window, rank);
        if (error)
            break;
        packet.length = total - packet.offset < max_length ? total - packet.offset : max_length;
        if (needs_packing)
            datatype_pack(data.datatype, data.address, (MPI_Count)packet.offset, body + packet.datatype_bytes,
                          operands * packet.length);
        packet_send(window, rank, packet, is_direct ? buffer_start(&data) + packet.offset : body,
                    packet.datatype_bytes + operands * packet.length);
        if (operation->kind != RMA_GET)
            window->members[rank].needs_flush = true;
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
    error = send_fragments(window, rank, &operation, packet, data, description);
    if (error)
        origin_fail_operations(window, rank);
    if (request && result.datatype)
        return MPI_SUCCESS; /* the request has any error */
    if (request && !error)
        *request = request_create_completed(NULL, MPI_SUCCESS, 0);
    return error;
}

void origin_send_control(struct window *window, int rank, enum packet_kind kind, int value)
{
    struct window_member *member = &window->members[rank];
    if (kind == PACKET_FLUSH || kind == PACKET_LOCK || kind == PACKET_UNLOCK)
        member->pending_replies++;
    if (kind == PACKET_FLUSH || kind == PACKET_UNLOCK || kind == PACKET_COMPLETE)
        member->needs_flush = false;
    packet_send(window, rank, (struct packet){.kind = kind, .value = value}, NULL, 0);
    progress_flush(library_progress);
}

/* A member can free the window ahead of the others only after some process has terminated. */
void origin_watch(struct window *window, int rank)
{
    if (likely(!library_engine->terminated_count) || window->members[rank].is_watched)
        return;
    window->members[rank].is_watched = true;
    origin_send_control(window, rank, PACKET_WATCH, 0);
}

static int explain_deferred_error(const struct window_member *member, int rank)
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

static void forget_lock_holders(struct window_member *member)
{
    free(member->lock_holders);
    member->lock_holders = NULL;
    member->lock_holder_count = 0;
}

static bool has_all_replies(void *subject)
{
    struct origin_wait *wait = subject;
    wait->error = window_check_member(wait->window, wait->rank);
    return wait->error || !wait->window->members[wait->rank].pending_replies;
}

static void describe_replies(void *subject, struct wait_description *description)
{
    const struct origin_wait *wait = subject;
    const struct window_member *member = &wait->window->members[wait->rank];
    wait_description_begin(description, WAIT_ALL_OF);
    for (int i = 0; i < member->lock_holder_count; i++)
        window_wait_add(description, WAIT_PEER_CALL, wait->window, member->lock_holders[i]);
    window_wait_add(description, WAIT_PEER_REPLY, wait->window, wait->rank);
    wait_description_end(description);
}

int origin_wait_for_replies(struct window *window, int rank)
{
    static const struct wait_class class = {.is_over = has_all_replies, .describe = describe_replies};
    struct window_member *member = &window->members[rank];
    struct origin_wait wait = {.window = window, .rank = rank};
    wait_until(library_progress, &class, &wait);
    if (unlikely(member->lock_holders))
        forget_lock_holders(member);
    int error = wait.error;
    if (error)
        origin_fail_operations(window, rank);
    else if (member->deferred_error)
        error = explain_deferred_error(member, rank);
    member->deferred_error = MPI_SUCCESS;
    return error;
}

static bool have_packets_left(void *subject)
{
    const struct origin_wait *wait = subject;
    return engine_is_flushed(window_process(wait->window, wait->rank)) ||
           window_check_member(wait->window, wait->rank) != MPI_SUCCESS;
}

void origin_wait_until_sent(struct window *window, int rank)
{
    static const struct wait_class class = {.is_over = have_packets_left, .describe = describe_replies};
    wait_until(library_progress, &class, &(struct origin_wait){.window = window, .rank = rank});
}

static void take_data(struct window_member *member, const struct packet *packet)
{
    struct fetch_request *fetch;
    DL_SEARCH_SCALAR(member->fetches, fetch, number, packet->fetch);
    if (!fetch)
        return; /* an earlier fragment has failed */
    assert(packet->offset == fetch->arrived && packet->length <= fetch->length - fetch->arrived);
    if (!packet->value)
        datatype_unpack(fetch->result.datatype, fetch->result.address, (MPI_Count)packet->offset, packet + 1,
                        packet->length);
    fetch->arrived += packet->length;
    if (fetch->arrived == fetch->length || packet->value)
        finish_fetch(member, fetch, packet->value);
}

void origin_handle_reply(struct window *window, const struct packet *packet)
{
    struct window_member *member = &window->members[packet->rank];
    if (packet->value) {
        member->deferred_error = packet->value;
        member->lost_holder = packet->kind == PACKET_LOCK_REFUSED ? (int)packet->address : -1;
    }
    if (packet->kind == PACKET_DATA) {
        take_data(member, packet);
    } else if (packet->kind == PACKET_RECEIPT) {
        assert(packet->length <= member->in_flight - member->unrequested_receipts);
        member->in_flight -= packet->length;
        window->in_flight -= packet->length;
    } else if (packet->kind == PACKET_LOCK_HOLDERS) {
        forget_lock_holders(member);
        member->lock_holder_count = (int)packet->count;
        if (packet->count)
            member->lock_holders = memory_copy(packet + 1, packet->count * sizeof *member->lock_holders);
    } else {
        assert(member->pending_replies);
        member->pending_replies--;
    }
}

void origin_fail_operations(struct window *window, int rank)
{
    struct window_member *member = &window->members[rank];
    struct fetch_request *fetch, *next;
    window->in_flight -= member->in_flight;
    window->unrequested_receipts -= member->unrequested_receipts;
    member->in_flight = 0;
    member->unrequested_receipts = 0;
    DL_FOREACH_SAFE (member->fetches, fetch, next)
        finish_fetch(member, fetch, window_check_member(window, rank));
}
