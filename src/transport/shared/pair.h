/* The shared-memory transport's own structures. A pair is its channel: a memfd with a ring in each direction,
 * and a Unix socket, which brings the memfd to the peer, wakes a sleeper, and hangs up when either process is
 * gone. Neither has a name in a file system, so the kernel frees both with their last user. */
#pragma once

#include "transport/shared/ring.h"

#include <sys/types.h>

enum { WAKE_FOR_FRAMES = 1, WAKE_FOR_ROOM = 2 };

/* A receiver's request that the sender copy a part of a region itself. */
struct copy_order {
    _Atomic uint64_t state;
    _Atomic uint64_t source, destination, bytes, withdrawals;
};

/* What one side tells the other beside its frames. */
struct side {
    _Alignas(RING_APART) _Atomic uint32_t wake_for; /* set while it sleeps; the waker clears it */
    _Atomic bool listens; /* from its taking the segment until just before it reads for the last time */
    _Atomic uint64_t withdrawals; /* of its regions that were not fetched */
    _Alignas(RING_APART) struct copy_order copy;
};

/* The bulk areas follow. Side 0 is the one that connected; ring N is produced by side N. */
struct segment {
    struct side sides[2];
    struct ring rings[2];
};

enum pair_state {
    PAIR_CONNECTING, /* the peer's queue of connections is full */
    PAIR_GREETING,   /* connected; the kernel has not yet taken the memfd */
    PAIR_STRANGER,   /* accepted; its greeting has not come */
    PAIR_OPEN,
    PAIR_ENDING, /* nothing more will be published; the event closed is due */
    PAIR_CLOSED, /* to be freed when no event is being raised */
};

struct pair {
    struct channel channel;
    enum pair_state state;
    uint32_t reserved_bytes;
    uint32_t to_claim, claimed; /* bytes of the bulk area, after the last that was written */
    struct ring_end in, out;
    struct side *mine, *theirs;
    uint8_t slow_crossings; /* a bit for each of the last that were timed */
    bool wants_room;
    bool is_populated;
    bool direct_forbidden;
    unsigned exposed; /* regions that the peer may be fetching */
    struct shared_transport *transport;
    struct segment *segment;
    int socket, memory;
    pid_t pid;
    struct contact peer;
    struct pair *prev, *next;
};

struct shared_transport {
    struct transport transport; /* its descriptor is an epoll set of all the sockets */
    struct transport_setup setup;
    struct pair *pairs;     /* but for strangers */
    struct pair *strangers; /* oldest first */
    int listener;
    bool untidy; /* some pair is waiting to connect, to end or to be freed */
    int64_t armed_at;
};

extern const struct channel_operations pair_operations;

/* connection.c */
bool pair_listen(struct shared_transport *transport);
struct pair *pair_connect(struct shared_transport *transport, const struct contact *peer);
/* Goes on with a pair that is connecting or greeting. */
void pair_introduce(struct pair *pair);
void pair_accept_all(struct shared_transport *transport);
/* Its socket is readable. */
void pair_hear(struct pair *pair);
/* Maps all pages of the segment once the pair has begun to use a bulk area. Otherwise the next hundred
 * messages to reach a new page would each wait for a fault. */
void pair_populate_if_used(struct pair *pair);
void pair_set_state(struct pair *pair, enum pair_state state);
/* Says why it is about to end. */
void pair_set_error(struct pair *pair, int error, const char *text);
void pair_hang_up(struct pair *pair);
/* Removes it from the list, and frees it. */
void pair_free(struct pair **list, struct pair *pair);

/* direct.c */
bool pair_register_buffer(struct channel *channel, const void *buffer, size_t bytes, struct region *region);
bool pair_deregister_buffer(struct channel *channel, const struct region *region, bool get_done);
enum get_result pair_get(struct channel *channel, const struct region *region, void *destination,
                         size_t bytes, void *cookie);
/* Copies a part of an exposed region if the peer asks for that. True if it did. */
bool pair_help(struct pair *pair);
