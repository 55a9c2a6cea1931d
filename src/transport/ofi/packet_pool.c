/* Packets come in a few sizes, because each is kept until it is acknowledged. Their memory is mapped rather
 * than allocated, so that only the pages that messages have reached take room, and it is reused newest first,
 * so that those pages are in the cache. */
#include "transport/ofi/packet_pool.h"

#include "transport/resource_shortage.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <utlist.h>

enum {
    HEADROOM = 128, /* a power of two fits with its headers */
    SLAB_BYTES = 64 << 10,
    CACHE_LINE = 64,
    LARGEST_SPARE_BYTES = 8 << 20, /* of each size */
};

static const uint32_t capacities[PACKET_SIZE_CLASSES] = {
    (1 << 10) + HEADROOM, (4 << 10) + HEADROOM, (16 << 10) + HEADROOM, PACKET_BYTES, 256 << 10, ZCOPY_LIMIT};

/* One mapping, with one registration. Its packets follow. */
struct packet_slab {
    _Alignas(CACHE_LINE) struct ofi_registration registration;
    size_t bytes;
    int size_class;
    bool has_one_packet;
    struct packet_slab *prev, *next;
};

static void add_spare(struct packet_pool *pool, struct ofi_packet *packet, int size_class)
{
    LL_PREPEND(pool->spare[size_class], packet);
    pool->spare_count[size_class]++;
}

static COLD void add_slab(struct ofi_transport *ofi, int size_class)
{
    size_t stride = roundup(sizeof(struct ofi_packet) + capacities[size_class], CACHE_LINE);
    size_t count = MAX(SLAB_BYTES / stride, 1);
    size_t bytes = sizeof(struct packet_slab) + count * stride;
    struct packet_slab *slab =
        shortage_checked_map("map a buffer for the network", bytes, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    madvise(slab, bytes, MADV_NOHUGEPAGE);
    *slab = (struct packet_slab){.bytes = bytes, .size_class = size_class, .has_one_packet = count == 1};
    int error = provider_register(&ofi->provider, &ofi->provider.main, slab, bytes, FI_SEND | FI_RECV,
                                  &slab->registration);
    if (error)
        provider_exit("register a buffer with the network adapter", error, bytes);
    DL_APPEND(ofi->pool.slabs, slab);
    while (count-- > 0) {
        struct ofi_packet *packet = (struct ofi_packet *)((char *)(slab + 1) + count * stride);
        packet->slab = slab;
        packet->descriptor = slab->registration.descriptor;
        packet->capacity = capacities[size_class];
        add_spare(&ofi->pool, packet, size_class);
    }
}

static void free_slab(struct packet_pool *pool, struct packet_slab *slab)
{
    DL_DELETE(pool->slabs, slab);
    provider_deregister(&slab->registration);
    munmap(slab, slab->bytes);
}

struct ofi_packet *packet_take(struct ofi_transport *ofi, size_t bytes)
{
    int size_class = 0;
    while (capacities[size_class] < bytes)
        size_class++;
    if (unlikely(!ofi->pool.spare[size_class]))
        add_slab(ofi, size_class);
    struct ofi_packet *packet = ofi->pool.spare[size_class];
    ofi->pool.spare[size_class] = packet->next;
    ofi->pool.spare_count[size_class]--;
    packet->used = 0;
    packet->borrowed = packet->payload = packet->leader = NULL;
    packet->is_payload = packet->is_posted = packet->has_left = packet->is_unwanted = false;
    return packet;
}

struct ofi_packet *packet_shrink(struct ofi_transport *ofi, struct ofi_packet *packet)
{
    if (packet->capacity == capacities[0] || packet->used > capacities[0])
        return packet;
    struct ofi_packet *copy = packet_take(ofi, packet->used);
    memcpy(copy->bytes, packet->bytes, packet->used);
    copy->used = packet->used;
    packet_give_back(ofi, packet);
    return copy;
}

void packet_give_back(struct ofi_transport *ofi, struct ofi_packet *packet)
{
    struct packet_slab *slab = packet->slab;
    size_t spare_bytes = (size_t)ofi->pool.spare_count[slab->size_class] * packet->capacity;
    if (unlikely(slab->has_one_packet &&
                 spare_bytes >= MIN(ofi->provider.send_budget / 2, LARGEST_SPARE_BYTES)))
        free_slab(&ofi->pool, slab);
    else
        add_spare(&ofi->pool, packet, slab->size_class);
}

void packet_give_back_all(struct ofi_transport *ofi, struct ofi_packet **list)
{
    while (*list) {
        struct ofi_packet *packet = *list;
        DL_DELETE(*list, packet);
        packet_give_back(ofi, packet);
    }
}

void packet_pool_deregister(struct packet_pool *pool)
{
    for (struct packet_slab *slab = pool->slabs; slab; slab = slab->next)
        provider_deregister(&slab->registration);
}

void packet_pool_free(struct packet_pool *pool)
{
    while (pool->slabs)
        free_slab(pool, pool->slabs);
}
