#include "core/rma/packet_origin.h"

#include "base/memory.h"
#include "base/settings.h"
#include "core/comm/completed_request.h"
#include "core/datatype/pack.h"
#include "core/datatype/serialize.h"
#include "core/engine/engine.h"
#include "core/engine/library_engine.h"
#include "core/progress/wait.h"
#include "core/rma/lost_member.h"
#include "core/rma/pending_operation.h"
#include "core/rma/window.h"
#include "core/rma/window_wait_description.h"
#include "core/runtime/error_detail.h"

#include <assert.h>

/* Active messages take no credit, and are copied if they cannot leave at once. So an origin counts the bytes
 * that its operations move, either way, until the target gives a receipt. That bounds the copies at both
 * ends. */
enum {
    PACKET_COST = 256,  /* the header, and the records of a queued packet */
    MESSAGE_COST = 768, /* the records of a message; the engine bounds the copies of its data */
    RECEIPT_INTERVAL = 512 * 1024,
    MAX_IN_FLIGHT_PER_TARGET = 2 * 1024 * 1024,
    MAX_IN_FLIGHT_PER_WINDOW = 8 * 1024 * 1024,
};

static void ask_for_receipt(struct window_member *target)
{
    packet_send(target, (struct packet){.kind = PACKET_ASK_RECEIPT, .length = target->unrequested_receipts},
                NULL, 0);
    target->window->unrequested_receipts -= target->unrequested_receipts;
    target->unrequested_receipts = 0;
}

static void count_in_flight(struct window_member *target, size_t bytes)
{
    target->in_flight += bytes;
    target->unrequested_receipts += bytes;
    target->window->in_flight += bytes;
    target->window->unrequested_receipts += bytes;
    if (target->unrequested_receipts >= RECEIPT_INTERVAL)
        ask_for_receipt(target);
}

/* A wait that needs only the library of the member, and no call by it. */
struct origin_wait {
    struct window_member *target;
    int error;
};

static int check_target(const struct window_member *target)
{
    return window_check_member(target->window, target->rank);
}

static bool is_window_full(const struct window *window)
{
    return window->in_flight > MAX_IN_FLIGHT_PER_WINDOW;
}

static bool is_target_full(const struct window_member *target)
{
    return target->in_flight > MAX_IN_FLIGHT_PER_TARGET;
}

static bool has_room(void *subject)
{
    struct origin_wait *wait = subject;
    struct window *window = wait->target->window;
    wait->error = check_target(wait->target);
    if (wait->error)
        return true;
    if (!is_window_full(window))
        return !is_target_full(wait->target);
    /* Many targets can fill the window although none has had enough to be asked for a receipt. */
    for (struct window_member *member = window->members.all; window->unrequested_receipts;
         member = member->hh.next)
        if (member->unrequested_receipts)
            ask_for_receipt(member);
    return false;
}

static void describe_room(void *subject, struct wait_description *description)
{
    const struct origin_wait *wait = subject;
    const struct window *window = wait->target->window;
    wait_description_begin(description, WAIT_ALL_OF);
    if (is_target_full(wait->target))
        window_wait_add_reply(description, wait->target);
    if (is_window_full(window)) {
        wait_description_begin(description, WAIT_ANY_OF);
        MEMBERS_FOREACH (&window->members, member)
            if (member->in_flight)
                window_wait_add_reply(description, member);
        wait_description_end(description);
    }
    wait_description_end(description);
}

static int wait_for_room(struct window_member *target)
{
    static const struct wait_class class = {.is_over = has_room, .describe = describe_room};
    struct origin_wait wait = {.target = target};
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
        packet->lower_bound = (uint64_t)type->true_lower_bound;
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
static int send_fragments(struct window_member *target, const struct rma_operation *operation,
                          struct packet *packet, const struct buffer *data, char *body)
{
    /* An accumulation is atomic for each value, so no fragment may end inside one. */
    size_t unit = operation->kind == RMA_ACCUMULATE ? (size_t)operation->target.datatype->basic->size : 1;
    size_t max_length = packet_max_fragment(packet->datatype_bytes) / unit * unit;
    size_t total = operation->length;
    size_t operands = 0;
    if (data->datatype)
        operands = operation->kind == RMA_COMPARE_AND_SWAP ? 2 : 1;
    bool is_direct = !body && operands && data->datatype->dense;
    bool needs_packing = operands && !is_direct;
    if (needs_packing)
        body = memory_resize(
            body, packet->datatype_bytes + operands * (total < max_length ? total : max_length), 1);
    int error = MPI_SUCCESS;
    for (; packet->offset < total; packet->offset += packet->length) {
        error = wait_for_room(target);
        if (error)
            break;
        packet->length = total - packet->offset < max_length ? total - packet->offset : max_length;
        if (needs_packing)
            datatype_pack(data->datatype, data->address, (MPI_Count)packet->offset,
                          body + packet->datatype_bytes, operands * packet->length);
        packet_send_in_place(target, packet, is_direct ? buffer_start(data) + packet->offset : body,
                             packet->datatype_bytes + operands * packet->length);
        /* The data that an operation fetches confirm it. */
        if (!packet->fetch)
            target->needs_flush = true;
        count_in_flight(target, PACKET_COST + packet->datatype_bytes + packet->length);
    }
    free(body);
    return error;
}

/* A long operation leaves at once, so a flush after it takes a system call of its own. If the program has
 * just flushed such an operation by itself, the flush is sent ahead of its message. The target holds it until
 * that has arrived. Returns whether it was sent. */
static bool flush_early(struct window_member *target)
{
    target->has_lone_message =
        target->lock && !target->needs_flush && !target->pending_replies && !target->has_early_flush;
    if (!target->has_lone_message || !target->flushes_early)
        return false;
    packet_send(target, (struct packet){.kind = PACKET_FLUSH, .value = 1}, NULL, 0);
    target->has_early_flush = true;
    return true;
}

static void note_next_call(struct window_member *target, bool is_flush)
{
    if (target->has_lone_message)
        target->flushes_early = is_flush;
    target->has_lone_message = false;
}

/* `description` is freed here. */
static int send_with_message(struct window_member *target, const struct rma_operation *operation,
                             struct packet *packet, const struct buffer *buffer, void *description,
                             struct request **request)
{
    int error = wait_for_room(target);
    if (!error) {
        packet->has_message = true;
        packet->length = operation->length;
        packet_send_in_place(target, packet, description, packet->datatype_bytes);
        if (operation->kind != RMA_GET && !flush_early(target))
            target->needs_flush = true;
        pending_start_message(target, operation->kind, *buffer, request);
        count_in_flight(target, PACKET_COST + MESSAGE_COST + packet->datatype_bytes);
    }
    free(description);
    return error;
}

/* A member learns of MPI_Win_lock_all only from the operations on it. Returns whether they must tell it. */
static bool note_lock_all(struct window_member *target)
{
    if (!target->window->has_locked_all)
        return false;
    target->lock = MPI_LOCK_SHARED;
    target->is_nocheck = target->window->is_all_nocheck;
    return !target->is_nocheck;
}

int origin_send_operation(struct window_member *target, const struct rma_operation *operation,
                          const struct buffer *data, const struct buffer *result, struct request **request)
{
    struct packet packet = {.kind = (int16_t)operation->kind,
                            .value = operation->op ? operation->op->object.integer : 0,
                            .address = (uintptr_t)operation->target.address,
                            .count = (uint64_t)operation->target.count};
    void *description = NULL;
    int error = describe_target(&packet, operation, &description);
    if (error)
        return error;
    note_next_call(target, false);
    packet.has_locked_all = note_lock_all(target);
    bool is_get = operation->kind == RMA_GET;
    if (operation->length >= (size_t)settings.window_message_threshold && (is_get || !result->datatype))
        return send_with_message(target, operation, &packet, is_get ? result : data, description, request);
    if (result->datatype)
        packet.fetch = pending_expect_data(target, *result, operation->length, request);
    error = send_fragments(target, operation, &packet, data, description);
    if (error)
        origin_fail_operations(target);
    if (request && result->datatype)
        return MPI_SUCCESS; /* the request has any error */
    if (request && !error)
        *request = request_create_completed(NULL, MPI_SUCCESS, 0);
    return error;
}

void origin_send_control(struct window_member *target, enum packet_kind kind, int value)
{
    note_next_call(target, false);
    if (kind == PACKET_FLUSH || kind == PACKET_LOCK || kind == PACKET_UNLOCK)
        target->pending_replies++;
    if (kind == PACKET_FLUSH || kind == PACKET_UNLOCK || kind == PACKET_COMPLETE || kind == PACKET_FENCE)
        target->needs_flush = false;
    packet_send(target, (struct packet){.kind = (int16_t)kind, .value = value}, NULL, 0);
    progress_flush(library_progress);
}

void origin_flush(struct window_member *target)
{
    note_next_call(target, true);
    target->pending_replies += target->has_early_flush;
    target->has_early_flush = false;
    if (target->needs_flush)
        origin_send_control(target, PACKET_FLUSH, 0);
}

/* A member can free the window ahead of the others only after some process has terminated. */
void origin_watch(struct window_member *member)
{
    if (likely(!library_engine->terminated_count) || member->is_watched)
        return;
    member->is_watched = true;
    origin_send_control(member, PACKET_WATCH, 0);
}

static int explain_deferred_error(const struct window_member *target)
{
    int error = target->deferred_error;
    int rank = target->rank;
    if (error == MPI_ERR_RMA_RANGE)
        return error_detail(error, "an operation reached outside the memory that rank %d exposes", rank);
    if (error == MPI_ERR_RMA_SYNC)
        return error_detail(error, "rank %d is locked already, by another thread", rank);
    if (error == MPIX_ERR_REVOKED)
        return error_detail(error, "the window has been revoked");
    if (error != MPIX_ERR_PROC_FAILED && error != MPI_ERR_PROC_ABORTED)
        return error_detail(error, "rank %d could not rebuild an operation's target_datatype", rank);
    if (target->lost_holder >= 0)
        return window_explain_lost_lock(error, rank, target->lost_holder);
    return window_explain_freed(error, rank);
}

static bool has_all_replies(void *subject)
{
    struct origin_wait *wait = subject;
    wait->error = check_target(wait->target);
    if (likely(!wait->error))
        return !wait->target->pending_replies;
    origin_fail_operations(wait->target);
    return !wait->target->pending;
}

static void describe_replies(void *subject, struct wait_description *description)
{
    window_wait_add_reply(description, ((const struct origin_wait *)subject)->target);
}

int origin_wait_for_replies(struct window_member *target)
{
    static const struct wait_class class = {.is_over = has_all_replies, .describe = describe_replies};
    struct origin_wait wait = {.target = target};
    wait_until(library_progress, &class, &wait);
    int error = wait.error;
    if (!error && target->deferred_error)
        error = explain_deferred_error(target);
    target->deferred_error = MPI_SUCCESS;
    return error;
}

static bool have_packets_left(void *subject)
{
    const struct origin_wait *wait = subject;
    return engine_is_flushed(wait->target->process) || check_target(wait->target) != MPI_SUCCESS;
}

void origin_wait_until_sent(struct window_member *target)
{
    static const struct wait_class class = {.is_over = have_packets_left, .describe = describe_replies};
    wait_until(library_progress, &class, &(struct origin_wait){.target = target});
}

static void set_lock_holders(struct window_member *target, const void *holders, size_t count)
{
    free(target->lock_holders);
    target->lock_holders = count ? memory_copy(holders, count * sizeof *target->lock_holders) : NULL;
    target->lock_holder_count = (int)count;
}

void origin_handle_reply(struct window_member *target, const struct packet *packet)
{
    if (packet->value)
        target->deferred_error = packet->value;
    if (packet->kind == PACKET_DATA) {
        pending_take_data(target, packet);
    } else if (packet->kind == PACKET_RECEIPT) {
        assert(packet->length <= target->in_flight - target->unrequested_receipts);
        target->in_flight -= packet->length;
        target->window->in_flight -= packet->length;
    } else if (packet->kind == PACKET_LOCK_HOLDERS) {
        set_lock_holders(target, packet + 1, packet->count);
    } else if (packet->kind == PACKET_DONE && target->has_early_flush) {
        target->has_early_flush = false;
    } else {
        if (packet->kind != PACKET_DONE)
            set_lock_holders(target, NULL, 0);
        if (packet->kind == PACKET_LOCK_REFUSED)
            target->lost_holder = (int)packet->address;
        assert(target->pending_replies);
        target->pending_replies--;
    }
}

void origin_fail_operations(struct window_member *target)
{
    target->window->in_flight -= target->in_flight;
    target->window->unrequested_receipts -= target->unrequested_receipts;
    target->in_flight = 0;
    target->unrequested_receipts = 0;
    if (target->pending)
        pending_fail_all(target, check_target(target));
}
