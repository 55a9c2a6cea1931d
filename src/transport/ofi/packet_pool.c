/* The memory of packets. It is mapped rather than allocated, so that only the pages that messages have
 * reached take room, and it is reused newest first, so that those pages are in the cache. */
#include "transport/ofi/packet_pool.h"

#include "base/memory.h"
#include "transport/ofi/provider.h"
#include "transport/resource_shortage.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <utlist.h>

enum { SPARE_LIMIT = 64 };

static struct ofi_packet *make(struct ofi_transport *ofi)
{
    struct ofi_packet *packet =
        shortage_checked_map("map a buffer for the network", sizeof *packet, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    madvise(packet, sizeof *packet, MADV_NOHUGEPAGE);
    int error = provider_register(&ofi->provider, packet->bytes, sizeof packet->bytes, FI_SEND | FI_RECV,
                                  &packet->registration);
    if (error)
        provider_exit("register a buffer with the network adapter", error, sizeof packet->bytes);
    return packet;
}

static void destroy(struct ofi_packet *packet)
{
    provider_deregister(&packet->registration);
    munmap(packet, sizeof *packet);
}

static struct ofi_packet *pop_spare(struct ofi_transport *ofi)
{
    struct ofi_packet *packet = ofi->spare_packets;
    ofi->spare_packets = packet->next;
    ofi->spare_count--;
    return packet;
}

struct ofi_packet *packet_take(struct ofi_connection *connection,
                               void (*complete)(struct ofi_operation *, size_t bytes, bool succeeded))
{
    struct ofi_transport *ofi = connection->ofi;
    struct ofi_packet *packet = ofi->spare_packets ? pop_spare(ofi) : make(ofi);
    packet->operation.connection = connection;
    packet->operation.complete = complete;
    packet->used = 0;
    packet->zcopy_payload = NULL;
    return packet;
}

void packet_give_back(struct ofi_transport *ofi, struct ofi_packet **list, struct ofi_packet *packet)
{
    DL_DELETE(*list, packet);
    if (ofi->spare_count == SPARE_LIMIT) {
        destroy(packet);
        return;
    }
    LL_PREPEND(ofi->spare_packets, packet);
    ofi->spare_count++;
}

void packet_give_back_all(struct ofi_transport *ofi, struct ofi_packet **list)
{
    while (*list)
        packet_give_back(ofi, list, *list);
}

void *packet_take_bounce_buffer(struct ofi_transport *ofi)
{
    void *bounce_buffer = ofi->spare_bounce_buffer ? ofi->spare_bounce_buffer : memory_allocate(ZCOPY_LIMIT);
    ofi->spare_bounce_buffer = NULL;
    return bounce_buffer;
}

void packet_give_back_bounce_buffer(struct ofi_transport *ofi, void *bounce_buffer)
{
    if (ofi->spare_bounce_buffer)
        free(bounce_buffer);
    else
        ofi->spare_bounce_buffer = bounce_buffer;
}

void packet_free_spares(struct ofi_transport *ofi)
{
    free(ofi->spare_bounce_buffer);
    while (ofi->spare_packets)
        destroy(pop_spare(ofi));
}
