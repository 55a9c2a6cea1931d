/* The state of the shared-memory transport. A pair is its channel between two processes: a memfd with a ring
 * in each direction, and a Unix socket, which brings the memfd to the peer, wakes a sleeper, and hangs up
 * when either process is gone. Neither has a name in a file system, so the kernel frees both with their last
 * user.
 *
 * The transport owns its pairs. Calls come from one thread at a time. */
#pragma once

#include "transport/shm/segment_layout.h"

#include <sys/types.h>

/* A pair only ever moves down this list. */
enum pair_state {
    PAIR_CONNECTING,         /* the peer's queue of connections is full */
    PAIR_SENDING_HANDSHAKE,  /* connected; the kernel has not yet taken the memfd */
    PAIR_AWAITING_HANDSHAKE, /* accepted; the peer has not yet proved the key */
    PAIR_OPEN,
    PAIR_DRAINING, /* nothing more will be published; the event closed is due */
    PAIR_CLOSED,   /* to be freed when no event is being raised */
};

struct shm_pair {
    struct channel channel;
    enum pair_state state;
    uint32_t reserved_bytes;
    /* Bytes of the outgoing bulk area, after the last that was written. */
    uint32_t to_prefetch;
    uint32_t prefetched;
    struct ring_end in;
    struct ring_end out;
    struct shm_side *mine;
    struct shm_side *theirs;
    uint8_t slow_transfers; /* a bit for each of the last cache-line transfers that were timed */
    bool wants_room;
    bool is_populated;
    bool cma_forbidden;
    unsigned registered; /* regions that the peer may be copying from */
    struct shm_transport *transport;
    struct shm_segment *segment;
    int socket;
    int memfd; /* -1 once it is passed on or mapped */
    pid_t pid;
    struct contact peer;
    struct shm_pair *prev, *next;
};

struct shm_transport {
    struct transport transport; /* its descriptor is an epoll set of all the sockets */
    struct transport_setup setup;
    struct shm_pair *pairs;
    struct shm_pair
        *unauthenticated; /* those that await a handshake, oldest first; they are not in `pairs` */
    int listener;
    bool has_state_changes; /* some pair is waiting to connect, to be reported as closed or to be freed */
    int64_t armed_at;
};

static inline struct shm_pair *pair_of(struct channel *channel)
{
    return container_of(channel, struct shm_pair, channel);
}

static inline struct shm_transport *shm_transport_of(struct transport *transport)
{
    return container_of(transport, struct shm_transport, transport);
}

/* Maps the segment in the pair's memfd. */
void pair_map(struct shm_pair *pair, enum shm_role role, uint32_t bulk_size);
void pair_close_memfd(struct shm_pair *pair);
/* Maps all pages of the segment once the pair has begun to use a bulk area. Otherwise the next hundred
 * messages to reach a new page would each wait for a fault. */
void pair_populate_if_used(struct shm_pair *pair);
void pair_set_state(struct shm_pair *pair, enum pair_state state);
/* Records why it is about to close. */
void pair_set_error(struct shm_pair *pair, int error, const char *text);
void pair_close(struct shm_pair *pair);
/* Closes it, removes it from the list, and frees it. */
void pair_free(struct shm_pair **list, struct shm_pair *pair);
