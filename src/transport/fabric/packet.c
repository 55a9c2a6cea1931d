/* The memory of packets. It is mapped rather than allocated, so that only the pages that messages have
 * reached take room, and it is reused newest first, so that those pages are in the cache. */
#include "transport/fabric/fabric.h"

#include "base/memory.h"
#include "transport/shortage.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <utlist.h>

enum { SPARE_LIMIT = 64 };

static struct packet *make(struct fabric *fabric)
{
    struct packet *packet =
        shortage_checked_map("map a buffer for the network", sizeof *packet, MAP_PRIVATE | MAP_ANONYMOUS, -1);
    madvise(packet, sizeof *packet, MADV_NOHUGEPAGE);
    int error = provider_register(&fabric->provider, packet->bytes, sizeof packet->bytes, FI_SEND | FI_RECV,
                                  &packet->registration);
    if (error)
        provider_exit("register a buffer with the network adapter", error, sizeof packet->bytes);
    return packet;
}

static void destroy(struct packet *packet)
{
    provider_deregister(&packet->registration);
    munmap(packet, sizeof *packet);
}

static struct packet *pop_spare(struct fabric *fabric)
{
    struct packet *packet = fabric->spare_packets;
    fabric->spare_packets = packet->next;
    fabric->spare_count--;
    return packet;
}

struct packet *packet_take(struct connection *connection,
                           void (*complete)(struct operation *, size_t bytes, bool succeeded))
{
    struct fabric *fabric = connection->fabric;
    struct packet *packet = fabric->spare_packets ? pop_spare(fabric) : make(fabric);
    packet->operation.connection = connection;
    packet->operation.complete = complete;
    packet->used = 0;
    packet->attachment = NULL;
    return packet;
}

void packet_give_back(struct fabric *fabric, struct packet **list, struct packet *packet)
{
    DL_DELETE(*list, packet);
    if (fabric->spare_count == SPARE_LIMIT) {
        destroy(packet);
        return;
    }
    LL_PREPEND(fabric->spare_packets, packet);
    fabric->spare_count++;
}

void packet_give_back_all(struct fabric *fabric, struct packet **list)
{
    while (*list)
        packet_give_back(fabric, list, *list);
}

void *packet_take_spill(struct fabric *fabric)
{
    void *spill = fabric->spare_spill ? fabric->spare_spill : memory_allocate(ATTACHMENT_LIMIT);
    fabric->spare_spill = NULL;
    return spill;
}

void packet_give_back_spill(struct fabric *fabric, void *spill)
{
    if (fabric->spare_spill)
        free(spill);
    else
        fabric->spare_spill = spill;
}

void packet_free_spares(struct fabric *fabric)
{
    free(fabric->spare_spill);
    while (fabric->spare_packets)
        destroy(pop_spare(fabric));
}
