#include "transport/shm/pair_state.h"

#include "base/fatal.h"
#include "base/memory.h"
#include "base/settings.h"
#include "transport/shm/segment.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <utlist.h>

enum { OTHER_WORLDS_PAIRS = 512 }; /* the capacity has so many more than the world has ranks on this host */

static void create_segment(struct shm_transport *transport)
{
    const struct transport_setup *setup = &transport->setup;
    uint32_t wanted = roundup(transport->local_size + OTHER_WORLDS_PAIRS, CAPACITY_STEP);
    transport->capacity = MIN(MAX(wanted, MIN_CAPACITY), MAX_CAPACITY);
    transport->memfd = shm_segment_create(transport->capacity);
    transport->segment = shm_segment_map(transport->memfd, transport->capacity);
    transport->transport.slot_area = transport->segment->slot_area;
    transport->by_index = memory_zeroed(transport->capacity, sizeof(struct shm_pair *));
    cell_pool_open(&transport->cell_pool, transport->segment, transport->capacity);
    /* A producer gets a cache line back faster once it has left the consumer's own cache, which a long way
     * round the bulk area sees to. Ranks that share a processor share that cache too, and are better off
     * staying in it. */
    int ring_bytes = setup->oversubscribed ? settings.shm_oversubscribed_ring_bytes : settings.shm_ring_bytes;
    transport->bulk_pool = bulk_pool_create((uint32_t)ring_bytes);
}

/* The lowest, so that no more pages are touched than there are pairs. */
static uint32_t free_index(const struct shm_transport *transport)
{
    for (uint32_t index = 0; index < transport->capacity; index++)
        if (!transport->by_index[index])
            return index;
    fatal_exit("cannot talk to more than %u processes of this host at a time", transport->capacity);
}

struct shm_pair *pair_create(struct shm_transport *transport, const struct channel_operations *operations,
                             struct process_id peer, const struct shm_address *address)
{
    if (!transport->segment)
        create_segment(transport);
    int eager_limit =
        transport->setup.oversubscribed ? settings.shm_oversubscribed_eager_limit : settings.shm_eager_limit;
    struct shm_pair *pair = memory_allocate(sizeof *pair);
    *pair = (struct shm_pair){.channel.operations = operations,
                              .channel.eager_limit = (uint32_t)eager_limit,
                              .transport = transport,
                              .index = free_index(transport),
                              .peer = peer,
                              .peer_address = *address};
    struct ring_control *control = &transport->segment->controls[pair->index];
    memset(control, 0, sizeof *control);
    cell_pool_add_ring(&transport->cell_pool, &pair->out, control);
    transport->by_index[pair->index] = pair;
    transport->pair_count++;
    bulk_pool_expect_rings(transport->bulk_pool, MAX(transport->pair_count, transport->local_size));
    DL_APPEND(transport->pairs, pair);
    return pair;
}

void pair_attach(struct shm_pair *pair, const struct shm_handshake *handshake, int memfd)
{
    struct segment *segment = shm_segment_map(memfd, handshake->capacity);
    struct cell *cells = segment_cells(segment, handshake->capacity);
    pair->in = (struct ring_consumer){.cell = &cells[handshake->first_cell],
                                      .cells = cells,
                                      .control = &segment->controls[handshake->index],
                                      .cell_count = segment_cell_count(handshake->capacity)};
    pair->peer_segment = segment;
    pair->channel.peer_slot_area = segment->slot_area;
    pair->peer_index = handshake->index;
    pair->peer_capacity = handshake->capacity;
    pair->peer_id_location = handshake->id_location;
    pair->has_received_handshake = true;
    pair->transport->has_state_changes = true;
}

bool pair_awaits_handshake(const struct shm_pair *pair)
{
    if (pair->has_received_handshake)
        return false;
    /* Of one that was closed before it could send its own, the peer knows nothing. */
    if (!pair->has_sent_handshake)
        return pair->state < PAIR_CLOSED;
    bool is_refused = pair->out.control->is_released && !pair->out.control->has_answered;
    return !is_refused;
}

void pair_unmap(struct shm_pair *pair)
{
    if (pair->peer_segment)
        shm_segment_unmap(pair->peer_segment, pair->peer_capacity);
    pair->peer_segment = NULL;
}

void pair_free(struct shm_pair *pair)
{
    struct shm_transport *transport = pair->transport;
    pair_unmap(pair);
    bulk_pool_remove_ring(transport->bulk_pool, &pair->out);
    cell_pool_remove_ring(&transport->cell_pool, &pair->out);
    transport->by_index[pair->index] = NULL;
    transport->pair_count--;
    DL_DELETE(transport->pairs, pair);
    free(pair);
}

void pair_advance(struct shm_pair *pair, enum pair_state state)
{
    if (pair->state >= state)
        return;
    /* The fence pairs with the one in is_delivery_certain: the last reading of the ring comes after it. */
    if (state >= PAIR_DRAINING && pair->is_reading) {
        pair->is_reading = false;
        pair->in.control->is_reading = false;
        atomic_thread_fence(memory_order_seq_cst);
    }
    pair->state = state;
    if (state == PAIR_DRAINING || state == PAIR_CLOSED)
        pair->transport->has_state_changes = true;
}

void pair_fail(struct shm_pair *pair, int error, const char *text)
{
    pair->channel.error = error;
    pair->channel.error_text = text;
    pair_advance(pair, PAIR_DRAINING);
}

void shm_retry_later(struct shm_transport *transport)
{
    if (transport->retry_at == NEVER)
        transport->retry_at = clock_now() + SHM_RETRY_INTERVAL;
}
