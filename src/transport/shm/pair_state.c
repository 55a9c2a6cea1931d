#include "transport/shm/pair_state.h"

#include "transport/resource_shortage.h"

#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>
#include <utlist.h>

enum { POPULATED_AFTER = 8 * 1024 };

static struct ring_end end_of(struct shm_segment *segment, enum shm_role producer, uint32_t bulk_size)
{
    unsigned char *bulk_areas = (unsigned char *)(segment + 1);
    return (struct ring_end){.ring = &segment->rings[producer],
                             .bulk = bulk_areas + (size_t)producer * bulk_size,
                             .bulk_size = bulk_size};
}

void pair_map(struct shm_pair *pair, enum shm_role role, uint32_t bulk_size)
{
    struct shm_segment *segment =
        shortage_checked_map("map shared memory", segment_bytes(bulk_size), MAP_SHARED, pair->memfd);
    madvise(segment, segment_bytes(bulk_size), MADV_DONTFORK);
    enum shm_role peer_role = role == SHM_CONNECTOR ? SHM_ACCEPTOR : SHM_CONNECTOR;
    pair->segment = segment;
    pair->mine = &segment->sides[role];
    pair->theirs = &segment->sides[peer_role];
    pair->out = end_of(segment, role, bulk_size);
    pair->in = end_of(segment, peer_role, bulk_size);
}

void pair_close_memfd(struct shm_pair *pair)
{
    if (pair->memfd >= 0)
        close(pair->memfd);
    pair->memfd = -1;
}

/* MADV_POPULATE_WRITE, of Linux 5.14. Without it, each page is faulted in when it is first used. */
enum { POPULATE_WRITE = 23 };

void pair_populate_if_used(struct shm_pair *pair)
{
    if (pair->is_populated || pair->transport->setup.oversubscribed ||
        pair->in.bulk_bytes + pair->out.bulk_bytes < POPULATED_AFTER)
        return;
    pair->is_populated = true;
    madvise(pair->segment, segment_bytes(pair->out.bulk_size), POPULATE_WRITE);
}

void pair_set_state(struct shm_pair *pair, enum pair_state state)
{
    /* The fence pairs with the one in is_delivery_certain: the last reading of the ring comes after it. */
    if (state >= PAIR_DRAINING && pair->mine) {
        pair->mine->is_reading = false;
        atomic_thread_fence(memory_order_seq_cst);
    }
    pair->state = state;
    if (state != PAIR_OPEN)
        pair->transport->has_state_changes = true;
}

void pair_set_error(struct shm_pair *pair, int error, const char *text)
{
    pair->channel.error = error;
    pair->channel.error_text = text;
}

void pair_close(struct shm_pair *pair)
{
    if (pair->state == PAIR_CLOSED)
        return;
    /* Closing alone would do neither if a forked child holds a copy of the socket. */
    epoll_ctl(pair->transport->transport.descriptor, EPOLL_CTL_DEL, pair->socket, NULL);
    shutdown(pair->socket, SHUT_RDWR);
    close(pair->socket);
    pair_close_memfd(pair);
    pair_set_state(pair, PAIR_CLOSED);
}

void pair_free(struct shm_pair **list, struct shm_pair *pair)
{
    pair_close(pair);
    DL_DELETE(*list, pair);
    if (pair->segment)
        munmap(pair->segment, segment_bytes(pair->out.bulk_size));
    free(pair);
}
