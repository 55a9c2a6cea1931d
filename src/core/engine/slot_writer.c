#include "core/engine/slot_writer.h"

#include "base/core_distance.h"
#include "base/memory.h"
#include "core/datatype/pack.h"
#include "core/engine/control_frame.h"
#include "core/engine/payload_memcpy.h"
#include "core/engine/send_payload.h"

#include <sched.h>

/* A reader whose collective has failed leaves its slots taken. So after this many publications that found no
 * room, the readers in the way are asked to look for such slots. */
enum { MISSES_PER_SWEEP = 16 };

struct subscriber {
    struct peer *peer;   /* NULL once it is forgotten */
    uint64_t unread;     /* the slots that it was not done with at the last look */
    uint32_t wakes_sent; /* its wake_requests at the last FRAME_SLOT_WAKE */
    struct core_distance distance;
    bool is_lost; /* it was when it was forgotten; otherwise it was only disconnected */
};

struct slot_writer {
    struct slot_area *area;
    uint64_t taken_pages;
    uint64_t slots_with_pages;
    unsigned misses;
    unsigned readers_timed;
    uint16_t unread_by[SLOT_COUNT]; /* how many readers */
    uint64_t pages_of[SLOT_COUNT];
    int subscriber_count;
    struct subscriber subscribers[SLOT_MAX_READERS];
};

/* Taking slots back */

static void mark_read(struct slot_writer *writer, struct subscriber *subscriber, uint64_t slots)
{
    subscriber->unread &= ~slots;
    while (slots) {
        unsigned index = slot_set_pop(&slots);
        if (--writer->unread_by[index] == 0 && (writer->slots_with_pages & slot_bit(index))) {
            writer->taken_pages &= ~writer->pages_of[index];
            writer->slots_with_pages &= ~slot_bit(index);
        }
    }
}

/* A process that was declared failed may still run. It looks at the flag after it has read a slot. */
static void withdraw(struct slot_writer *writer, int number)
{
    atomic_store(&writer->area->is_withdrawn[number], true);
    atomic_thread_fence(memory_order_seq_cst);
    mark_read(writer, &writer->subscribers[number], writer->subscribers[number].unread);
}

static bool has_ended_subscription(const struct slot_writer *writer, int number)
{
    return atomic_load(&writer->area->subscriptions[number].state) == SUBSCRIPTION_ENDED;
}

/* One that is only disconnected may still be in the barrier of MPI_Comm_disconnect. */
static bool is_given_up(const struct slot_writer *writer, int number)
{
    const struct subscriber *subscriber = &writer->subscribers[number];
    return !subscriber->peer && (subscriber->is_lost || has_ended_subscription(writer, number));
}

static uint64_t look_for_unread(const struct slot_area *area, int number)
{
    return atomic_load_explicit(&area->published[number], memory_order_relaxed) ^
           atomic_load_explicit(&area->consumed[number].slots, memory_order_acquire);
}

/* Looks how far the readers of these slots have got. One look frees all that a reader is done with, so its
 * cache line is fetched only once in many publications. */
static void reclaim(struct slot_writer *writer, uint64_t slots)
{
    struct slot_area *area = writer->area;
    for (int number = 0; number < writer->subscriber_count; number++) {
        struct subscriber *subscriber = &writer->subscribers[number];
        if (!(subscriber->unread & slots))
            continue;
        mark_read(writer, subscriber, subscriber->unread & ~look_for_unread(area, number));
        if (subscriber->unread && is_given_up(writer, number))
            withdraw(writer, number);
    }
}

static void note_miss(struct slot_writer *writer, uint64_t slots_in_the_way)
{
    if (++writer->misses % MISSES_PER_SWEEP)
        return;
    for (int number = 0; number < writer->subscriber_count; number++) {
        const struct subscriber *subscriber = &writer->subscribers[number];
        if (subscriber->peer && (subscriber->unread & slots_in_the_way))
            control_frame_send(subscriber->peer->process, (struct frame){.kind = FRAME_SLOT_SWEEP});
    }
}

static bool free_slot(struct slot_writer *writer, unsigned index)
{
    reclaim(writer, slot_bit(index));
    if (writer->unread_by[index])
        note_miss(writer, slot_bit(index));
    return !writer->unread_by[index];
}

/* The lowest run of so many free pages, or 0. */
static uint64_t find_pages(const struct slot_writer *writer, unsigned count)
{
    uint64_t run = UINT64_MAX >> (SLOT_PAGE_COUNT - count);
    for (unsigned first = 0; first + count <= SLOT_PAGE_COUNT; first++)
        if (!(writer->taken_pages & run << first))
            return run << first;
    return 0;
}

/* Returns the first page, or -1. */
static int take_pages(struct slot_writer *writer, unsigned index, size_t length)
{
    if (length > SLOT_MAX_BYTES)
        return -1;
    /* Using the same few pages again keeps them in the caches, which is worth a look at the readers. */
    reclaim(writer, writer->slots_with_pages);
    uint64_t pages = find_pages(writer, (unsigned)((length + SLOT_PAGE_BYTES - 1) / SLOT_PAGE_BYTES));
    if (!pages) {
        note_miss(writer, writer->slots_with_pages);
        return -1;
    }
    writer->taken_pages |= pages;
    writer->pages_of[index] = pages;
    writer->slots_with_pages |= slot_bit(index);
    return __builtin_ctzll(pages);
}

/* Publishing */

bool slot_writer_reaches(const struct process *process)
{
    const struct slot_subscription *subscription = process->peer ? process->peer->slot_subscriber : NULL;
    return subscription &&
           atomic_load_explicit(&subscription->state, memory_order_relaxed) == SUBSCRIPTION_ACTIVE;
}

static int number_of(const struct slot_writer *writer, const struct peer *peer)
{
    return (int)(peer->slot_subscriber - writer->area->subscriptions);
}

static void copy_in(void *to, const struct buffer *buffer, size_t length)
{
    if (likely(buffer->datatype->dense))
        payload_copy(to, buffer_start(buffer), length);
    else if (length)
        datatype_pack(buffer->datatype, buffer->address, 0, to, length);
}

/* If the reader has taken a slot since the last look, its line comes from its core's cache. */
static void time_reader(struct slot_writer *writer, int number)
{
    struct subscriber *subscriber = &writer->subscribers[number];
    uint64_t published = atomic_load_explicit(&writer->area->published[number], memory_order_relaxed);
    struct core_distance_timer timer = core_distance_start();
    uint64_t consumed = atomic_load_explicit(&writer->area->consumed[number].slots, memory_order_relaxed);
    int64_t time = core_distance_stop(timer);
    if (subscriber->unread & ~(published ^ consumed))
        core_distance_add(&subscriber->distance, time);
}

/* A part has one reader, which gets it sooner from memory than from the cache of a far core. */
static void copy_parts_in(const struct slot_writer *writer, unsigned char *to, const struct buffer *buffer,
                          struct process *const *readers, int reader_count, int own_part)
{
    for (int i = 0; i < reader_count; i++) {
        int part = i < own_part ? i : i + 1;
        int64_t start = slot_part_start(buffer->count, part, reader_count + 1) * buffer->datatype->size;
        int64_t end = slot_part_start(buffer->count, part + 1, reader_count + 1) * buffer->datatype->size;
        start -= start % NONTEMPORAL_ALIGNMENT;
        if (core_distance_is_far(writer->subscribers[number_of(writer, readers[i]->peer)].distance))
            payload_copy_nontemporal(to + start, buffer_start(buffer) + start, (size_t)(end - start));
        else
            payload_copy(to + start, buffer_start(buffer) + start, (size_t)(end - start));
    }
}

/* Returns the first page, or -1. */
static int fill_pages(struct slot_writer *writer, unsigned index, const struct buffer *buffer,
                      struct process *const *readers, int reader_count, int own_part)
{
    size_t length = (size_t)(buffer->count * buffer->datatype->size);
    bool copies_parts = own_part != SLOT_NO_PARTS && buffer->datatype->dense &&
                        length >= (size_t)(reader_count + 1) * MIN_NONTEMPORAL_BYTES;
    if (copies_parts)
        time_reader(writer,
                    number_of(writer, readers[writer->readers_timed++ % (unsigned)reader_count]->peer));
    int first_page = take_pages(writer, index, length);
    if (first_page >= 0 && copies_parts)
        copy_parts_in(writer, writer->area->pages[first_page], buffer, readers, reader_count, own_part);
    else if (first_page >= 0)
        copy_in(writer->area->pages[first_page], buffer, length);
    return first_page;
}

static void add_reader(struct slot_writer *writer, int number, unsigned index)
{
    _Atomic uint64_t *published = &writer->area->published[number];
    writer->subscribers[number].unread |= slot_bit(index);
    atomic_store_explicit(published, atomic_load_explicit(published, memory_order_relaxed) ^ slot_bit(index),
                          memory_order_release);
}

/* There is no fence between the publication and this look; see SETTLING_TIME in slot_reader.c. */
static void wake_if_asked(struct slot_writer *writer, struct process *reader)
{
    struct subscriber *subscriber = &writer->subscribers[number_of(writer, reader->peer)];
    uint32_t requests =
        atomic_load_explicit(&reader->peer->slot_subscriber->wake_requests, memory_order_relaxed);
    if (likely(requests == subscriber->wakes_sent))
        return;
    subscriber->wakes_sent = requests;
    control_frame_send(reader, (struct frame){.kind = FRAME_SLOT_WAKE});
}

bool slot_publish(const struct envelope *envelope, struct slot_address address, const struct buffer *buffer,
                  struct process *const *readers, int reader_count, int own_part)
{
    struct slot_writer *writer = envelope->context->engine->slot_writer;
    struct shared_slot *slot = &writer->area->slots[address.index];
    size_t length = (size_t)(buffer->count * buffer->datatype->size);
    if (unlikely(writer->unread_by[address.index]) && !free_slot(writer, address.index))
        return false;
    int first_page = 0;
    if (unlikely(length > SLOT_INLINE_BYTES)) {
        first_page = fill_pages(writer, address.index, buffer, readers, reader_count, own_part);
        if (first_page < 0)
            return false;
    }
    /* If this process is killed from here on, a reader finds the whole publication or a key of 0. */
    atomic_store_explicit(&slot->key, 0, memory_order_relaxed);
    if (likely(length <= SLOT_INLINE_BYTES))
        copy_in(slot->payload, buffer, length);
    slot->context = envelope->context->id;
    slot->source = envelope->source;
    slot->tag = envelope->tag;
    slot->length = (uint32_t)length;
    slot->first_page = (uint16_t)first_page;
    if (envelope->context->engine->progress.setup.oversubscribed)
        slot->processor = (uint16_t)sched_getcpu();
    for (int i = 0; i < reader_count; i++)
        add_reader(writer, number_of(writer, readers[i]->peer), address.index);
    atomic_store_explicit(&slot->key, address.key, memory_order_release);
    writer->unread_by[address.index] = (uint16_t)reader_count;

    atomic_signal_fence(memory_order_seq_cst);
    for (int i = 0; i < reader_count; i++)
        wake_if_asked(writer, readers[i]);
    return true;
}

void slot_writer_prefetch(struct engine *engine, unsigned index)
{
    __builtin_prefetch(&engine->slot_writer->area->slots[index], 1);
}

/* Subscriptions */

/* NULL if no transport has a slot area. */
static struct slot_writer *writer_of(struct engine *engine)
{
    for (int i = 0; !engine->slot_writer && i < engine->progress.transport_count; i++) {
        void *area = engine->progress.transports[i]->slot_area;
        if (area) {
            engine->slot_writer = memory_zeroed(1, sizeof *engine->slot_writer);
            engine->slot_writer->area = area;
        }
    }
    return engine->slot_writer;
}

/* A number is given again only if its reader has ended the subscription itself, and so writes no more.
 * Returns -1 if there is none. */
static int find_unused_number(struct slot_writer *writer)
{
    for (int number = 0; number < writer->subscriber_count; number++)
        if (has_ended_subscription(writer, number) && !writer->subscribers[number].peer)
            return number;
    return writer->subscriber_count < SLOT_MAX_READERS ? writer->subscriber_count++ : -1;
}

void slot_writer_on_subscribe(struct lane *lane)
{
    struct peer *peer = lane->peer;
    struct slot_writer *writer = writer_of(peer->engine);
    /* After a disconnect, the answer would make a new connection. */
    if (!writer || peer->slot_subscriber || peer->is_lost || lane->has_sent_disconnect)
        return;
    int number = find_unused_number(writer);
    if (number < 0)
        return;
    struct slot_area *area = writer->area;
    struct subscriber *subscriber = &writer->subscribers[number];
    mark_read(writer, subscriber, subscriber->unread);
    *subscriber = (struct subscriber){.peer = peer, .wakes_sent = area->subscriptions[number].wake_requests};
    area->published[number] = area->consumed[number].slots;
    area->is_withdrawn[number] = false;
    area->subscriptions[number].state = SUBSCRIPTION_UNUSED;
    peer->slot_subscriber = &area->subscriptions[number];
    control_frame_send(peer->process,
                       (struct frame){.kind = FRAME_SLOT_GRANT, .slot_grant.number = (uint32_t)number});
}

void slot_writer_forget(struct peer *peer)
{
    struct slot_writer *writer = peer->engine->slot_writer;
    if (!peer->slot_subscriber)
        return;
    struct subscriber *subscriber = &writer->subscribers[number_of(writer, peer)];
    subscriber->peer = NULL;
    subscriber->is_lost = peer->is_lost;
    peer->slot_subscriber = NULL;
}
