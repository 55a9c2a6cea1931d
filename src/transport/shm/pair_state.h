/* The state of the shared-memory transport. A pair is its channel to one process: a ring in each one's
 * segment. It has no descriptor. Each side sends the other one handshake, which brings its segment, and a
 * side's n-th pair with a process belongs to the n-th handshake from it. So two that connect to each other at
 * once get one channel.
 *
 * A death shows only in the control plane, or when the dead process is found to have no sockets. Nothing has
 * a name in a file system, so the kernel frees all with its last user.
 *
 * The transport owns its pairs. Calls come from one thread at a time. */
#pragma once

#include "base/clock.h"
#include "base/core_distance.h"
#include "transport/shm/bulk_pool.h"
#include "transport/shm/cell_pool.h"
#include "transport/shm/handshake.h"

#include <sys/types.h>

/* A pair only ever moves down this list. */
enum pair_state {
    PAIR_CONNECTING, /* its handshake is not yet sent; it may read, but not write */
    PAIR_OPEN,
    PAIR_DRAINING, /* nothing more will be published; the event closed is due */
    PAIR_CLOSED,   /* the peer's ring is to be released when no event is being raised */
    PAIR_RETIRED,  /* that is done; it is freed once the peer can no longer touch this side's ring */
};

/* How a poll finds the pair's frames; see doorbell.h. */
enum pair_watch { WATCH_DOORBELL, WATCH_SIGNALLED, WATCH_POLLED };

/* A get that waits for the half which the sender has claimed; see cma.c. */
struct pending_get {
    bool is_pending;
    bool has_copied_rest;
    uint64_t cancellations;
    void *cookie;
};

struct shm_pair {
    struct channel channel; /* it has no owner until the event accepted */
    enum pair_state state;
    unsigned registered; /* regions that the peer may be copying from */
    struct shm_pair *prev_watched, *next_watched;
    struct ring_consumer in;
    struct segment *peer_segment; /* NULL until its handshake has come, and once the pair is retired */
    struct shm_transport *transport;
    struct bulk_space reserved; /* the offset counts only for a payload that does not fit in a cell */
    struct ring_producer out;

    struct core_distance distance;
    bool cma_forbidden;
    bool has_sent_handshake;
    bool has_received_handshake;
    bool is_reading;
    uint32_t index; /* in the transport's by_index, its segment's controls, and its doorbell */

    enum pair_watch watch;
    uint32_t idle_checks; /* in a row, of a polled pair */
    uint32_t consumed_at_check;

    bool lacks_room; /* so it is in the transport's `short_of_room` */
    uint32_t consumed_at_refusal;
    struct shm_pair *prev_short, *next_short;

    struct process_id peer;
    struct shm_address peer_address;
    uint32_t peer_index;
    uint32_t peer_capacity;
    uint64_t peer_id_location;
    pid_t pid; /* as this process's namespace numbers it; 0 if it does not */
    struct pending_get get;
    struct shm_pair *prev, *next;
};

/* Connections on which no handshake has come yet. Beyond this number the oldest is dropped. */
enum { MAX_UNAUTHENTICATED = 4 };

struct shm_transport {
    struct transport transport; /* its descriptor is an epoll set of the sockets that receive */
    struct segment *segment;    /* NULL until the first pair */
    struct shm_pair *polled;
    struct shm_pair *signalled;
    /* Bytes of the bulk area, after the last that was written. */
    uint32_t to_prefetch;
    uint32_t prefetched;
    struct transport_setup setup;
    uint32_t local_size;
    struct shm_address address;

    struct shm_pair *pairs; /* oldest first */
    struct shm_pair **by_index;
    uint32_t pair_count;
    uint32_t capacity;
    uint32_t next_probed_index;
    struct cell_pool cell_pool;
    struct bulk_pool *bulk_pool;
    bool is_populated;
    unsigned registered; /* over all pairs */
    char *staging;       /* for cma.c; NULL until it is needed */

    int memfd;
    int listener;
    uid_t listener_user; /* as those who connect see it */
    int wakeup_receiver;
    int wakeup_sender;
    int unauthenticated[MAX_UNAUTHENTICATED]; /* oldest first */
    int unauthenticated_count;

    bool has_state_changes; /* some pair is to be announced, reported as closed, retired or freed */
    int64_t retry_at;       /* of what no descriptor tells about; NEVER if there is nothing */
    int64_t probe_at;       /* of the peers of retired pairs; the same */
    int64_t no_handshakes_until;

    /* Of the peer that was last found to have exited, until the next probe; NULL if there is none. */
    struct segment *abandoned_segment;
    uint32_t abandoned_capacity;

    /* For doorbell.c. */
    struct shm_pair *short_of_room;
    int polled_count;
    bool is_armed;
    uint64_t sleeps;
    int64_t settled_at;
    int64_t idle_check_at;
};

#define SHM_RETRY_INTERVAL (1 * MILLISECOND)

static inline struct shm_pair *pair_of(struct channel *channel)
{
    return container_of(channel, struct shm_pair, channel);
}

static inline struct shm_transport *shm_transport_of(struct transport *transport)
{
    return container_of(transport, struct shm_transport, transport);
}

/* The pair is connecting. The first one makes the segment. */
struct shm_pair *pair_create(struct shm_transport *transport, const struct channel_operations *operations,
                             struct process_id peer, const struct shm_address *address);
/* Maps the segment that has come with the peer's handshake. */
void pair_attach(struct shm_pair *pair, const struct shm_handshake *handshake, int memfd);
/* Whether a handshake of the peer's may still come for it. */
bool pair_awaits_handshake(const struct shm_pair *pair);
void pair_unmap(struct shm_pair *pair);
/* It is on no list but `pairs`. */
void pair_free(struct shm_pair *pair);

/* Does nothing if the pair is that far already. */
void pair_advance(struct shm_pair *pair, enum pair_state state);
/* Records why, and has it drained and closed. */
void pair_fail(struct shm_pair *pair, int error, const char *text);
/* Has all pairs looked at again after SHM_RETRY_INTERVAL. */
void shm_retry_later(struct shm_transport *transport);
