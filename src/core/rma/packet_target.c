#include "core/rma/packet_target.h"

#include "base/memory.h"
#include "core/datatype/contiguous_runs.h"
#include "core/datatype/serialize.h"
#include "core/engine/library_engine.h"
#include "core/progress/wait.h"
#include "core/rma/direct_fence.h"
#include "core/rma/lost_member.h"
#include "core/rma/packet_lock.h"
#include "core/rma/served_message.h"
#include "core/rma/window.h"
#include "core/rma/window_wait_description.h"

#include <assert.h>
#include <utlist.h>

enum { SMALL_REPLY_BYTES = 64 };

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

/* If it is, `*start` is where the target buffer begins, counted from this process's base. */
static bool is_in_range(const struct window *window, const struct packet *packet, const struct datatype *type,
                        MPI_Count *start)
{
    MPI_Count first = 0, end = 0;
    if (__builtin_mul_overflow((MPI_Count)packet->address, window->own.unit, start) ||
        __builtin_add_overflow(*start, (MPI_Count)packet->lower_bound, start) ||
        !rma_find_span(*start, (MPI_Count)packet->count, type, &first, &end) || first < 0)
        return false;
    if (window->flavor != MPI_WIN_FLAVOR_DYNAMIC)
        return end <= window->own.size;
    if (attached_memory_covers(&window->attachments, (uintptr_t)first, (uintptr_t)end))
        return true;
    /* The holes of a datatype need not be attached. */
    struct run_check check = {.attachments = &window->attachments, .start = (uintptr_t)*start};
    return !type->dense && datatype_visit_runs(type, (MPI_Count)packet->offset, (MPI_Count)packet->length,
                                               is_run_attached, &check);
}

static void reply_with_data(struct window_member *origin, const struct packet *packet, int error,
                            const void *data)
{
    struct packet reply = {.kind = PACKET_DATA,
                           .value = error,
                           .fetch = packet->fetch,
                           .offset = packet->offset,
                           .length = packet->length};
    packet_send(origin, reply, data, error ? 0 : packet->length);
}

static void apply(struct window_member *origin, const struct packet *packet, struct datatype *type,
                  MPI_Count start)
{
    void *address = (void *)((uintptr_t)origin->window->own.base + (uintptr_t)start);
    struct rma_operation operation = {
        .kind = packet->kind,
        .op = packet->kind == PACKET_ACCUMULATE ? op_predefined((MPI_Op)(intptr_t)packet->value) : NULL,
        .target = {.address = address, .count = (MPI_Count)packet->count, .datatype = type},
        .offset = (MPI_Count)packet->offset,
        .length = packet->length};
    if (packet->has_message) {
        served_message_start(origin, &operation);
        return;
    }
    if (packet->kind == PACKET_GET && type->dense) {
        reply_with_data(origin, packet, MPI_SUCCESS, buffer_start(&operation.target) + packet->offset);
        return;
    }
    char small[SMALL_REPLY_BYTES];
    operation.operand = (const char *)(packet + 1) + packet->datatype_bytes;
    if (packet->fetch)
        operation.former = packet->length <= sizeof small ? small : memory_allocate(packet->length);
    rma_operation_apply(&operation);
    if (packet->fetch)
        reply_with_data(origin, packet, MPI_SUCCESS, operation.former);
    if (operation.former != small)
        free(operation.former);
}

static void refuse(struct window_member *origin, const struct packet *packet, int error)
{
    if (packet->has_message)
        served_message_refuse(origin, packet->kind, error);
    if (packet->fetch)
        reply_with_data(origin, packet, error, NULL);
    else if (packet->kind != PACKET_GET)
        origin->error = error;
}

static void serve_operation(struct window_member *origin, const struct packet *packet)
{
    struct datatype *type = NULL;
    int error = MPI_SUCCESS;
    if (packet->has_locked_all && !origin->granted_lock && !packet_lock_note_lock_all(origin)) {
        origin->has_broken_off = true;
        refuse(origin, packet, window_loss_error(origin->window, origin->rank));
        return;
    }
    if (packet->basic)
        type = datatype_predefined((MPI_Datatype)(intptr_t)packet->basic);
    else
        error = datatype_deserialize(packet + 1, packet->datatype_bytes, &type);
    if (!error) {
        MPI_Count start;
        bool fits = packet_fits_datatype(packet, type);
        assert(fits);
        if (fits && is_in_range(origin->window, packet, type, &start))
            apply(origin, packet, type, start);
        else
            error = MPI_ERR_RMA_RANGE;
        datatype_release(type);
    }
    if (error)
        refuse(origin, packet, error);
}

static void confirm_operations(struct window_member *origin)
{
    packet_send(origin, (struct packet){.kind = PACKET_DONE, .value = origin->error}, NULL, 0);
    origin->error = MPI_SUCCESS;
}

static void serve(struct window_member *origin, const struct packet *packet)
{
    switch (packet->kind) {
    case PACKET_FLUSH:
        confirm_operations(origin);
        break;
    case PACKET_LOCK:
        packet_lock_request(origin, packet->value);
        break;
    case PACKET_UNLOCK:
        confirm_operations(origin);
        packet_lock_release(origin);
        break;
    case PACKET_ABANDON_LOCK:
        packet_lock_lose_member(origin);
        break;
    case PACKET_ASK_RECEIPT:
        packet_send(origin, (struct packet){.kind = PACKET_RECEIPT, .length = packet->length}, NULL, 0);
        break;
    case PACKET_WATCH:
        origin->is_watching = true;
        break;
    case PACKET_POST:
        origin->arrived_signals[SIGNAL_POST]++;
        break;
    case PACKET_COMPLETE:
        origin->arrived_signals[SIGNAL_COMPLETE]++;
        break;
    case PACKET_FENCE:
        direct_fence_note_arrival(origin);
        break;
    default:
        serve_operation(origin, packet);
    }
}

/* Holding packets */

struct held_packet {
    struct held_packet *prev, *next;
    struct packet packet; /* its body follows */
};

/* Of all windows. */
static struct window_member *resuming;

static bool must_wait(const struct window_member *origin, const struct packet *packet)
{
    if (origin->requested_lock || origin->has_broken_off || direct_fence_holds_packets(origin))
        return true;
    /* The standard orders no puts and gets, so those go ahead. Any other packet confirms them. */
    return origin->messages && (packet->kind > PACKET_SWAP || served_message_is_accumulating(origin));
}

void target_handle_packet(struct window_member *origin, const struct packet *packet, size_t bytes)
{
    /* With these two the sender acts as a target. */
    bool is_unordered = packet->kind == PACKET_POST || packet->kind == PACKET_WATCH;
    if (likely(!origin->held && !must_wait(origin, packet)) || is_unordered) {
        serve(origin, packet);
        return;
    }
    struct held_packet *held = memory_allocate(offsetof(struct held_packet, packet) + bytes);
    memcpy((char *)held + offsetof(struct held_packet, packet), packet, bytes);
    DL_APPEND(origin->held, held);
}

static void serve_held_packets(struct window_member *origin)
{
    while (origin->held && !must_wait(origin, &origin->held->packet)) {
        struct held_packet *held = origin->held;
        DL_DELETE(origin->held, held);
        serve(origin, &held->packet);
        free(held);
    }
}

static void drop_held_packets(struct window_member *origin)
{
    struct held_packet *held, *next;
    DL_FOREACH_SAFE (origin->held, held, next)
        free(held);
    origin->held = NULL;
    if (origin->is_resuming)
        LL_DELETE2(resuming, origin, next_resuming);
    origin->is_resuming = false;
}

static void resume_all(UNUSED struct work_item *work)
{
    while (resuming) {
        struct window_member *origin = resuming;
        resuming = origin->next_resuming;
        origin->is_resuming = false;
        if (!origin->window->comm->messages->error)
            serve_held_packets(origin);
    }
}

/* Not at once, since the caller is in the middle of the lock's queue or of the engine. */
void target_resume(struct window_member *origin)
{
    static struct work_item work = {.run = resume_all};
    if (!origin->held || origin->is_resuming)
        return;
    origin->is_resuming = true;
    LL_PREPEND2(resuming, origin, next_resuming);
    progress_defer(library_progress, &work);
}

void target_lose_origin(struct window_member *origin)
{
    serve_held_packets(origin);
    drop_held_packets(origin);
    packet_lock_lose_member(origin);
}

/* Taking memory back */

static bool is_waiting_for_this_process(const struct window_member *member)
{
    const bool *awaits_answer = member->permits.awaits_answer;
    return member->is_watching || member->requested_lock || member->held || member->messages ||
           awaits_answer[SCOPE_SUBTREE] || awaits_answer[SCOPE_WINDOW];
}

void target_announce_free(struct window *window)
{
    MEMBERS_FOREACH (&window->members, origin)
        if (is_waiting_for_this_process(origin))
            packet_send(origin, (struct packet){.kind = PACKET_FREED}, NULL, 0);
    progress_flush(library_progress);
}

struct memory_wait {
    const struct window_member *origin;
    uintptr_t first, end;
};

static bool is_memory_unused(void *subject)
{
    const struct memory_wait *wait = subject;
    return !served_message_spans(wait->origin, wait->first, wait->end);
}

static void describe_memory_wait(void *subject, struct wait_description *description)
{
    const struct window_member *origin = ((const struct memory_wait *)subject)->origin;
    window_wait_add(description, WAIT_PEER_REPLY, origin->window, origin->rank);
}

void target_wait_for_operations(struct window *window, uintptr_t first, uintptr_t end)
{
    static const struct wait_class class = {.is_over = is_memory_unused, .describe = describe_memory_wait};
    MEMBERS_FOREACH (&window->members, origin)
        if (origin->messages)
            wait_until(library_progress, &class, &(struct memory_wait){origin, first, end});
}

static bool have_messages_ended(void *subject)
{
    return !((const struct window_member *)subject)->messages;
}

static void describe_messages(void *subject, struct wait_description *description)
{
    const struct window_member *origin = subject;
    window_wait_add(description, WAIT_PEER_REPLY, origin->window, origin->rank);
}

void target_stop_serving(struct window *window)
{
    static const struct wait_class class = {.is_over = have_messages_ended, .describe = describe_messages};
    MEMBERS_FOREACH (&window->members, origin) {
        drop_held_packets(origin);
        if (origin->messages)
            served_message_fail_all(origin, window_loss_error(window, window->comm->rank));
    }
    MEMBERS_FOREACH (&window->members, origin)
        wait_until(library_progress, &class, origin);
}
