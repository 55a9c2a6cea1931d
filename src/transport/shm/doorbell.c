#include "transport/shm/doorbell.h"

#include "base/settings.h"
#include "transport/shm/connection.h"
#include "transport/shm/wakeup.h"

#include <utlist.h>

/* A producer does not fence between publishing and reading is_polled, nor a consumer between consuming and
 * reading wants_room. So each end can miss the other's last store. Whoever changes one of the two flags
 * therefore looks at the ring again after this time, when any such store has long been visible. */
#define SETTLING_TIME (1 * MILLISECOND)

/* After so many checks in a row that find no new frame, a polled pair's producer is told to use the doorbell.
 * By the next check that has settled. */
enum { IDLE_CHECKS = 2 };
#define IDLE_CHECK_INTERVAL (2 * SETTLING_TIME)

void doorbell_ring_quietly(struct shm_pair *pair)
{
    /* Both bits are set whatever they are: another peer may have been stopped between the two. */
    struct segment_header *header = &pair->peer_segment->header;
    uint32_t word = pair->peer_index / DOORBELL_BITS;
    atomic_fetch_or(&header->doorbell[word], UINT64_C(1) << pair->peer_index % DOORBELL_BITS);
    atomic_fetch_or(&header->doorbell_summary, UINT64_C(1) << word % DOORBELL_BITS);
}

/* A peer looks at the ring after it has answered. Until then it needs no doorbell, and from then on its
 * segment is waiting at this process's listener. */
static void attach_if_answered(struct shm_pair *pair)
{
    struct shm_transport *transport = pair->transport;
    atomic_thread_fence(memory_order_seq_cst);
    if (!pair->out.control->has_answered)
        return;
    shm_receive_handshakes(transport);
    wakeup_self(transport);
}

void doorbell_ring(struct shm_pair *pair)
{
    if (!pair->has_received_handshake)
        attach_if_answered(pair);
    if (!pair->peer_segment)
        return;
    doorbell_ring_quietly(pair);
    wakeup_if_asleep(pair->transport, pair->peer_segment, &pair->peer_address);
}

void doorbell_await_room(struct shm_pair *pair)
{
    pair->consumed_at_refusal = pair->out.consumed;
    /* Other consumers hold all of the bulk area, and none of them is asked to tell when that changes. */
    if (pair->out.consumed == pair->out.published)
        shm_retry_later(pair->transport);
    else if (!pair->lacks_room) {
        pair->lacks_room = true;
        DL_APPEND2(pair->transport->short_of_room, pair, prev_short, next_short);
    }
}

static void stop_awaiting_room(struct shm_pair *pair)
{
    if (pair->lacks_room)
        DL_DELETE2(pair->transport->short_of_room, pair, prev_short, next_short);
    pair->lacks_room = false;
}

static void set_watch(struct shm_pair *pair, enum pair_watch watch)
{
    struct shm_transport *transport = pair->transport;
    if (pair->watch == WATCH_POLLED) {
        DL_DELETE2(transport->polled, pair, prev_watched, next_watched);
        transport->polled_count--;
    } else if (pair->watch == WATCH_SIGNALLED) {
        DL_DELETE2(transport->signalled, pair, prev_watched, next_watched);
    }
    pair->watch = watch;
    if (watch == WATCH_POLLED) {
        DL_APPEND2(transport->polled, pair, prev_watched, next_watched);
        transport->polled_count++;
    } else if (watch == WATCH_SIGNALLED) {
        DL_APPEND2(transport->signalled, pair, prev_watched, next_watched);
    }
}

void doorbell_look_at(struct shm_pair *pair)
{
    if (pair->state == PAIR_RETIRED)
        pair->transport->has_state_changes = true;
    else if (pair->out.control->is_released || (pair->peer_segment && pair->in.control->is_closed))
        pair_advance(pair, PAIR_DRAINING);
    else if (pair->is_reading && pair->watch == WATCH_DOORBELL)
        set_watch(pair, WATCH_SIGNALLED);
}

/* A bit may be left from an earlier pair of the same index, which does no harm. */
static void answer_word(struct shm_transport *transport, uint32_t word)
{
    uint64_t bits = atomic_exchange(&transport->segment->header.doorbell[word], 0);
    for (; bits; bits &= bits - 1) {
        struct shm_pair *pair = transport->by_index[word * DOORBELL_BITS + (uint32_t)__builtin_ctzll(bits)];
        if (pair)
            doorbell_look_at(pair);
    }
}

bool doorbell_answer(struct shm_transport *transport)
{
    bool had_state_changes = transport->has_state_changes;
    uint32_t words = transport->capacity / DOORBELL_BITS;
    uint64_t summary = atomic_exchange(&transport->segment->header.doorbell_summary, 0);
    for (; summary; summary &= summary - 1)
        for (uint32_t word = (uint32_t)__builtin_ctzll(summary); word < words; word += DOORBELL_BITS)
            answer_word(transport, word);
    return transport->has_state_changes && !had_state_changes;
}

static void tell_producer(struct shm_pair *pair, bool is_polled)
{
    atomic_store_explicit(&pair->in.control->is_polled, is_polled, memory_order_relaxed);
}

void doorbell_note_busy(struct shm_pair *pair)
{
    struct shm_transport *transport = pair->transport;
    if (transport->polled_count >= settings.shm_polled_peers || transport->is_armed)
        return;
    pair->idle_checks = 0;
    set_watch(pair, WATCH_POLLED);
    tell_producer(pair, true);
}

void doorbell_note_empty(struct shm_pair *pair)
{
    set_watch(pair, WATCH_DOORBELL);
}

static void check_idle(struct shm_pair *pair)
{
    if (pair->in.consumed != pair->consumed_at_check || pair->registered) {
        if (pair->idle_checks == IDLE_CHECKS && !pair->transport->is_armed)
            tell_producer(pair, true);
        pair->idle_checks = 0;
        pair->consumed_at_check = pair->in.consumed;
    } else if (pair->idle_checks == IDLE_CHECKS) {
        set_watch(pair, WATCH_SIGNALLED); /* for one last look */
    } else if (++pair->idle_checks == IDLE_CHECKS) {
        tell_producer(pair, false);
    }
}

void doorbell_check_idle_pairs(struct shm_transport *transport, int64_t now)
{
    if (now < transport->idle_check_at)
        return;
    struct shm_pair *pair, *next;
    DL_FOREACH_SAFE2 (transport->polled, pair, next, next_watched) {
        check_idle(pair);
    }
    /* Not from `now`: this thread may have been stopped since, and the settling begins with the stores. */
    atomic_thread_fence(memory_order_seq_cst);
    transport->idle_check_at = clock_now() + IDLE_CHECK_INTERVAL;
}

void doorbell_forget(struct shm_pair *pair)
{
    set_watch(pair, WATCH_DOORBELL);
    stop_awaiting_room(pair);
}

/* These two return whether there is work. They set `*must_settle` if they change a flag. */
static bool arm_polled_pairs(struct shm_transport *transport, bool *must_settle)
{
    struct shm_pair *pair;
    DL_FOREACH2 (transport->polled, pair, next_watched) {
        uint64_t tag;
        /* One that is becoming idle has had its flag cleared, but perhaps only just. */
        *must_settle |= atomic_exchange(&pair->in.control->is_polled, false) || !transport->is_armed;
        if (ring_peek(&pair->in, &tag))
            return true;
    }
    return false;
}

static bool arm_pairs_short_of_room(struct shm_transport *transport, bool *must_settle)
{
    bool has_room = false;
    struct shm_pair *pair, *next;
    DL_FOREACH_SAFE2 (transport->short_of_room, pair, next, next_short) {
        *must_settle |= !atomic_exchange(&pair->out.control->wants_room, true);
        if (pair->out.control->consumed != pair->consumed_at_refusal) {
            stop_awaiting_room(pair);
            has_room = true;
        }
    }
    return has_room;
}

int64_t doorbell_arm(struct shm_transport *transport, int64_t now)
{
    if (!transport->segment)
        return NEVER;
    struct segment_header *header = &transport->segment->header;
    header->sleep = ++transport->sleeps;
    bool must_settle = false;
    bool has_work = transport->signalled || arm_pairs_short_of_room(transport, &must_settle) ||
                    arm_polled_pairs(transport, &must_settle) || header->doorbell_summary;
    transport->is_armed = true;
    if (must_settle)
        transport->settled_at = clock_now() + SETTLING_TIME;
    if (has_work)
        return 0;
    return now < transport->settled_at ? SETTLING_TIME : NEVER;
}

void doorbell_disarm(struct shm_transport *transport)
{
    if (!transport->is_armed)
        return;
    transport->is_armed = false;
    atomic_store_explicit(&transport->segment->header.sleep, 0, memory_order_relaxed);
    struct shm_pair *pair;
    DL_FOREACH2 (transport->polled, pair, next_watched) {
        tell_producer(pair, pair->idle_checks < IDLE_CHECKS);
    }
}
