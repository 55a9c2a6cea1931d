#include "core/engine/slot_reader.h"

#include "base/memory.h"
#include "core/engine/control_frame.h"
#include "core/engine/receive.h"

#include <utlist.h>

enum {
    SPINS = 4096,          /* each takes about a cycle */
    WATCHES_PER_POLL = 16, /* so that thousands of nonblocking collectives do not slow every poll down */
};

/* A writer does not fence between publishing and looking for a wake request, so each side can miss the
 * other's store. A reader therefore looks again after this time, when any such store has long been visible.
 */
#define SETTLING_TIME (1 * MILLISECOND)

/* Reading */

static bool is_published(const struct peer *peer, struct slot_address address)
{
    const struct slot_area *area = peer ? peer->slot_source.area : NULL;
    return area && atomic_load_explicit(&area->slots[address.index].key, memory_order_acquire) == address.key;
}

/* Even a slot that was overwritten meanwhile gives bytes that are inside the area. */
static struct slot_view view_of(const struct slot_area *area, unsigned index)
{
    const volatile struct shared_slot *slot = &area->slots[index];
    size_t length = slot->length;
    if (likely(length <= SLOT_INLINE_BYTES))
        return (struct slot_view){area->slots[index].payload, length};
    size_t page = slot->first_page % SLOT_PAGE_COUNT;
    size_t room = SLOT_MAX_BYTES - page * SLOT_PAGE_BYTES;
    return (struct slot_view){area->pages[page], length < room ? length : room};
}

/* It waits for a lane, since both sides connecting at once would cost a second one. */
static COLD void subscribe(struct peer *peer)
{
    if (!peer->lane || !peer->lane->channel->peer_slot_area)
        return;
    peer->slot_source.has_subscribed = true;
    control_frame_send(peer->process, (struct frame){.kind = FRAME_SLOT_SUBSCRIBE});
}

static bool spin_until_published(const struct slot_area *area, struct slot_address address)
{
    for (int i = 0; i < SPINS; i++)
        if (atomic_load_explicit(&area->slots[address.index].key, memory_order_acquire) == address.key)
            return true;
    return false;
}

bool slot_find(struct process *writer, struct slot_address address, bool may_spin, struct slot_view *view)
{
    struct peer *peer = writer->peer;
    if (unlikely(!peer || !peer->slot_source.area)) {
        if (peer && !peer->slot_source.has_subscribed)
            subscribe(peer);
        return false;
    }
    /* A writer that runs far ahead has no free slot, and spinning for each of its messages would keep it so.
     */
    bool spins = may_spin && peer->slot_source.has_found_last;
    peer->slot_source.has_found_last =
        spins ? spin_until_published(peer->slot_source.area, address) : is_published(peer, address);
    if (peer->slot_source.has_found_last)
        *view = view_of(peer->slot_source.area, address.index);
    return peer->slot_source.has_found_last;
}

bool slot_is_published(const struct process *writer, struct slot_address address)
{
    return is_published(writer->peer, address);
}

bool slot_writer_is_elsewhere(const struct process *writer, int processor)
{
    const struct peer *peer = writer->peer;
    return peer && peer->slot_source.area && peer->slot_source.processor != processor;
}

static bool is_withdrawn(const struct slot_source *source)
{
    atomic_thread_fence(memory_order_acquire);
    return atomic_load_explicit(&source->area->is_withdrawn[source->number], memory_order_relaxed);
}

static void mark_consumed(struct slot_source *source, unsigned index)
{
    source->consumed ^= slot_bit(index);
    source->processor = source->area->slots[index].processor;
    atomic_store_explicit(&source->area->consumed[source->number].slots, source->consumed,
                          memory_order_release);
}

bool slot_consume(struct process *writer, struct slot_address address)
{
    struct slot_source *source = &writer->peer->slot_source;
    if (unlikely(is_withdrawn(source)))
        return false;
    mark_consumed(source, address.index);
    return true;
}

/* Watching */

static bool is_ready(const struct slot_watch *watch)
{
    const struct peer *peer = watch->receive->envelope.peer->peer;
    return is_published(peer, watch->address) && !is_withdrawn(&peer->slot_source);
}

static void complete(struct slot_watch *watch)
{
    struct transfer *receive = watch->receive;
    struct process *writer = receive->envelope.peer;
    struct slot_view view = view_of(writer->peer->slot_source.area, watch->address.index);
    writer->peer->slot_source.has_found_last = true;
    receive_store_whole(receive, view.bytes, view.length);
    /* Otherwise the receive stays posted, until one of the two processes terminates. */
    if (slot_consume(writer, watch->address))
        receive_finish_posted(receive);
}

static bool poll_watches(struct progress *progress)
{
    struct engine *engine = container_of(progress, struct engine, progress);
    bool busy = false;
    if (!engine->next_slot_watch)
        engine->next_slot_watch = engine->slot_watches;
    for (int i = 0; i < WATCHES_PER_POLL && engine->next_slot_watch; i++) {
        struct slot_watch *watch = engine->next_slot_watch;
        engine->next_slot_watch = watch->next;
        if (is_ready(watch)) {
            complete(watch);
            busy = true;
        }
    }
    return busy;
}

void slot_reader_complete_watches(const struct peer *writer)
{
    struct slot_watch *watch, *next;
    DL_FOREACH_SAFE (writer->engine->slot_watches, watch, next) {
        if (watch->receive->envelope.peer == writer->process && is_ready(watch))
            complete(watch);
    }
}

/* The request stands until the writer's next publication for this process, so there is nothing to undo after
 * the sleep. Returns whether it is a new one. */
static bool request_wake(struct slot_source *source)
{
    if (!source->area || source->awaits_wake)
        return false;
    source->awaits_wake = true;
    atomic_fetch_add(&source->area->subscriptions[source->number].wake_requests, 1);
    return true;
}

static int64_t arm_watches(struct progress *progress)
{
    struct engine *engine = container_of(progress, struct engine, progress);
    int64_t now = progress_now(progress);
    for (struct slot_watch *watch = engine->slot_watches; watch; watch = watch->next) {
        struct peer *peer = watch->receive->envelope.peer->peer;
        if (peer && request_wake(&peer->slot_source))
            engine->slot_wakes_settle_at = now + SETTLING_TIME;
        if (is_ready(watch)) {
            engine->next_slot_watch = watch;
            return 0;
        }
    }
    return now < engine->slot_wakes_settle_at ? SETTLING_TIME : NEVER;
}

void slot_watch(struct slot_watch *watch, struct transfer *receive, struct slot_address address)
{
    static const struct memory_poller poller = {.poll = poll_watches, .arm = arm_watches};
    struct engine *engine = transfer_engine(receive);
    watch->receive = receive;
    watch->address = address;
    DL_APPEND(engine->slot_watches, watch);
    atomic_store_explicit(&engine->progress.memory_poller, &poller, memory_order_relaxed);
    /* A thread that sleeps must ask to be woken by this writer too. */
    progress_notify(&engine->progress);
}

void slot_unwatch(struct slot_watch *watch)
{
    struct engine *engine = watch->receive->envelope.peer->engine;
    if (engine->next_slot_watch == watch)
        engine->next_slot_watch = watch->next;
    DL_DELETE(engine->slot_watches, watch);
    watch->receive = NULL;
    if (!engine->slot_watches)
        atomic_store_explicit(&engine->progress.memory_poller, NULL, memory_order_relaxed);
}

/* Publications that no collective has asked for */

/* Those that are whole: the writer may have been killed in the middle of one. */
static uint64_t unread_slots(const struct slot_source *source)
{
    uint64_t unread = atomic_load(&source->area->published[source->number]) ^ source->consumed;
    for (uint64_t rest = unread; rest;) {
        unsigned index = slot_set_pop(&rest);
        if (!atomic_load(&source->area->slots[index].key))
            unread &= ~slot_bit(index);
    }
    return is_withdrawn(source) ? 0 : unread;
}

/* Gives back the slots of communicators that have failed or are freed. */
static void sweep(struct peer *peer)
{
    struct slot_source *source = &peer->slot_source;
    for (uint64_t unread = unread_slots(source); unread;) {
        unsigned index = slot_set_pop(&unread);
        const struct context *context = context_find(peer->engine, source->area->slots[index].context);
        if (context && (context->error || context->retired))
            mark_consumed(source, index);
    }
}

static void deliver_as_message(const struct lane *lane, unsigned index)
{
    struct peer *peer = lane->peer;
    struct slot_source *source = &peer->slot_source;
    const struct shared_slot *slot = &source->area->slots[index];
    struct slot_view view = view_of(source->area, index);
    struct frame frame = {.kind = FRAME_EAGER,
                          .source = slot->source,
                          .tag = slot->tag,
                          .context = slot->context,
                          .length = view.length};
    /* A writer that still runs may withdraw the slot during the copy. */
    void *copy = memory_allocate(view.length + 1);
    memcpy(copy, view.bytes, view.length);
    /* Not the real lane, which may be in the middle of a payload. */
    if (!is_withdrawn(source))
        receive_on_envelope(&(struct lane){.peer = peer, .channel = lane->channel}, &frame, copy,
                            view.length);
    free(copy);
}

void slot_reader_leave_lane(struct lane *lane)
{
    struct slot_source *source = &lane->peer->slot_source;
    if (source->area && source->lane != lane)
        return;
    if (source->area) {
        for (uint64_t unread = unread_slots(source); unread;)
            deliver_as_message(lane, slot_set_pop(&unread));
        atomic_store(&source->area->subscriptions[source->number].state, SUBSCRIPTION_ENDED);
    }
    *source = (struct slot_source){0};
}

static void on_grant(struct lane *lane, uint32_t number)
{
    struct slot_source *source = &lane->peer->slot_source;
    struct slot_area *area = lane->channel->peer_slot_area;
    if (source->area || !area || number >= SLOT_MAX_READERS)
        return;
    *source = (struct slot_source){.area = area,
                                   .lane = lane,
                                   .consumed = area->consumed[number].slots,
                                   .number = (uint16_t)number,
                                   .has_subscribed = true};
    atomic_store(&area->subscriptions[number].state, SUBSCRIPTION_ACTIVE);
}

void slot_reader_on_frame(struct lane *lane, const struct frame *frame)
{
    struct slot_source *source = &lane->peer->slot_source;
    if (frame->kind == FRAME_SLOT_GRANT)
        on_grant(lane, frame->slot_grant.number);
    else if (frame->kind == FRAME_SLOT_WAKE)
        source->awaits_wake = false;
    else if (source->area)
        sweep(lane->peer);
}
