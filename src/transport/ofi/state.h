/* The state of the libfabric transport: one struct ofi_transport, and a struct ofi_connection for each
 * channel.
 *
 * A connection's packets travel over its link. On FI_EP_MSG that is an endpoint of its own, which is replaced
 * when it breaks. On FI_EP_RDM it is the peer's address at the one endpoint. Either may lose packets, and
 * replay.h makes up for that.
 *
 * Reading a completion queue only records what happened and marks the connection busy, so it may be done at
 * any time. Events are raised later: when poll serves the busy connections, and when a connection's timer is
 * due. */
#pragma once

#include "base/compiler.h"
#include "base/memory.h"
#include "transport/ofi/handshake.h"
#include "transport/ofi/provider.h"
#include "transport/ofi/replay.h"
#include "transport/ofi/wire_format.h"

#include <uthash.h>

struct ofi_transport;

/* What libfabric hands back with a completion. */
struct ofi_operation {
    struct fi_context2 context;
    struct ofi_connection *connection; /* NULL if it has none, or has outlived it */
    /* `error` is 0 or libfabric's, as a positive number. */
    void (*complete)(struct ofi_transport *ofi, struct ofi_operation *operation, size_t bytes, int error);
};

struct ofi_packet {
    struct ofi_operation operation;
    struct replay_packet replay;
    struct packet_slab *slab;
    void *descriptor;
    uint32_t capacity;
    uint32_t used;
    void *borrowed;             /* the owner's buffer, where a zero-copy payload is in place of `bytes` */
    struct ofi_packet *payload; /* the zero-copy payload that is sent behind it */
    struct ofi_packet *leader;  /* the reverse */
    uint64_t frames;            /* how many the channel had committed with its last record */
    uint32_t link_generation;   /* of the link on which it is received */
    bool is_payload;
    bool is_posted;
    bool has_left;    /* this process's memory, at least once */
    bool is_unwanted; /* it is given back as soon as it is complete */
    struct ofi_packet *prev, *next;
    _Alignas(RECORD_ALIGNMENT) uint8_t bytes[];
};

enum { PACKET_SIZE_CLASSES = 6 };

struct packet_pool {
    struct ofi_packet *spare[PACKET_SIZE_CLASSES];
    unsigned spare_count[PACKET_SIZE_CLASSES];
    struct packet_slab *slabs;
};

struct ofi_sender {
    struct replay_sender replay;
    struct ofi_packet *open; /* records are added to it; it has no number yet */
    struct ofi_record *reserved;
    struct ofi_packet *first_unsent; /* the oldest numbered packet that has not left; NULL if all have */
    struct ofi_packet *posted;       /* all that libfabric has */
    unsigned posted_data, posted_control;
    unsigned probe_rounds_abandoned; /* since a probe was last answered */
    uint64_t frames_acknowledged;
    uint64_t zcopy_committed; /* zero-copy payloads that were committed */
    uint64_t zcopy_returned;  /* and those whose buffers are no longer needed */
    unsigned burst;           /* frames committed in quick succession since the last flush */
    int64_t last_commit;
    int64_t blocked_since; /* when libfabric began to say FI_EAGAIN; 0 while it does not */
    int64_t awaited_since; /* when is_acknowledged became false; 0 while it is true */
    bool owes_ack, owes_probe, owes_answer;
    uint32_t probe_to_answer;
    bool has_closed;
};

struct ofi_receiver {
    struct replay_receiver replay;
    struct ofi_packet *posted;  /* only where a connection has its own receive */
    struct ofi_packet *arrived; /* and not yet taken in */
    uint64_t packets_heard;
    /* The zero-copy payload of the expected packet, whose records were delivered. It outlasts the link. */
    uint32_t zcopy_bytes;
    void *zcopy_place;
    /* The length of the payload that is the link's next message, and whether it is that one. */
    uint32_t next_payload_bytes;
    bool wants_next_payload;
    bool is_corrupt; /* nothing more may be delivered */
    bool peer_has_closed;
};

/* See get.h. */
struct ofi_gets {
    struct get_source *sources;
    uint64_t last_region;
    struct get_request *requests;       /* the peer's, oldest first */
    struct get *own;                    /* oldest first */
    int64_t deadline;                   /* for the oldest of those, on FI_EP_RDM */
    struct fabric_address bulk_address; /* of the peer's bulk endpoint */
    fi_addr_t bulk_destination; /* the same, as this side's knows it; valid while the length is not 0 */
};

enum link_state {
    LINK_DOWN,
    LINK_CONNECTING,
    LINK_ACCEPTING,
    LINK_UP,
    LINK_FAILING, /* nothing can be sent, but what has come is still being read */
    LINK_ENDED,   /* its endpoint is yet to be closed */
};

struct ofi_link {
    enum link_state state;
    struct fid_ep *endpoint;
    fi_addr_t destination;
    int socket;          /* the provider's, or -1 */
    uint32_t generation; /* counts the endpoints that were closed */
    bool has_been_up;
    bool owes_request;
    int error; /* the latest */
    int64_t down_since, refused_since, retry_at;
};

enum connection_phase {
    PHASE_OWNED,
    PHASE_REPORTED,  /* closed was raised */
    PHASE_LINGERING, /* its owner has closed it, and its last packets are on their way */
    PHASE_RETIRED,   /* to be freed */
};

enum connection_activity {
    CONNECTION_IDLE,
    CONNECTION_RETRYING, /* it waits for something that no descriptor signals */
    CONNECTION_HAS_WORK,
};

/* What connection_timer.c has seen of the peer. */
struct ofi_watch {
    int64_t deadline; /* of the connection's timer; NEVER if it has none */
    bool is_on;       /* an answer is awaited */
    uint64_t packets_heard;
    int64_t silent_since;
    uint32_t acknowledged;
    int64_t stalled_since; /* when that last changed */
    uint32_t sent_end;     /* at the last check */
    int64_t probe_at;
    int64_t ask_at; /* when to ask the control plane whether the peer is polling */
    bool has_asked;
    unsigned times_polling; /* how often the answer was yes during this silence */
    int64_t linger_until;
};

struct ofi_connection {
    struct channel channel;
    struct ofi_transport *ofi;
    enum connection_phase phase;
    bool is_draining; /* the peer has terminated, and nothing more is sent */
    bool has_ended;   /* nothing more will arrive either */
    struct ofi_link link;
    struct ofi_sender sender;
    struct ofi_receiver receiver;
    struct ofi_gets gets;
    struct ofi_watch watch;
    struct handshake handshake;
    struct fabric_address peer_address; /* of length 0 until it is known */
    enum connection_activity activity;
    struct ofi_connection *busy_prev, *busy_next;
    UT_hash_handle hh;
};

/* What differs between FI_EP_MSG and FI_EP_RDM. */
struct link_operations {
    void (*connect)(struct ofi_connection *connection);
    /* Handles the requests for connections, and what else is not about one connection. True if anything
     * happened. */
    bool (*poll)(struct ofi_transport *ofi);
    /* For a link that is not up. Returns when to call it again. */
    int64_t (*restore)(struct ofi_connection *connection, int64_t now);
    /* For a busy connection: goes on with its request, and with the gets of both sides. */
    void (*serve)(struct ofi_connection *connection);
    bool (*on_get_record)(struct ofi_connection *connection, const struct ofi_record *record);
    /* Afterwards libfabric touches no buffer of the owner's. */
    void (*release_buffers)(struct ofi_connection *connection);
    void (*close)(struct ofi_connection *connection);
    const struct channel_operations *channel;
};

/* See bulk_endpoint.h. */
struct bulk_endpoint {
    struct ofi_domain domain;
    unsigned operations; /* under way */
    uint64_t last_tag;
    int64_t unused_until;
    bool must_close;
    bool is_unavailable;
};

struct ofi_transport {
    struct transport transport;
    struct ofi_provider provider;
    const struct link_operations *links;
    const struct channel_events *events;
    struct ofi_acceptor acceptor;
    struct ofi_connection *connections; /* a table by token */
    struct ofi_connection *busy;        /* those of them that are not idle */
    struct packet_pool pool;
    struct bulk_endpoint bulk;
    size_t kept_bytes; /* by all connections, for replaying */
    unsigned shared_receives_posted;
    struct ofi_packet *requests; /* that have arrived on FI_EP_RDM */
    int64_t next_deadline;       /* no connection's timer is due sooner */
    int64_t timeout;             /* for a connection's silence; 0 for never */
    int64_t idle_since;          /* 0 unless nothing has happened since the last sleep */
    int reset_watch;             /* -1 unless the provider loses data on a reset */
    int wakeup_descriptor;       /* wakes a sleeper for work that another thread has found or made */
    bool progressed;             /* something happened that the next poll must report */
    bool has_retired;            /* some connection is to be freed */
    bool is_exiting;             /* no event is raised any more */
    bool armed;
    bool is_woken;                /* the wake-up descriptor is readable */
    int64_t accept_failing_since; /* 0 unless the provider lacks a descriptor to accept with */
};

#define FOR_EACH_CONNECTION(ofi, connection)                                   \
    for (struct ofi_connection *connection = (ofi)->connections; (connection); \
         (connection) = (connection)->hh.next)

/* The words of a region. One of them is 0, and the other counts from 1 on each connection. */
enum { REGION_GET_SOURCE, REGION_ZCOPY };

static inline struct ofi_transport *ofi_transport_of(struct transport *transport)
{
    return container_of(transport, struct ofi_transport, transport);
}

static inline struct ofi_connection *connection_of(struct channel *channel)
{
    return container_of(channel, struct ofi_connection, channel);
}

static inline bool connection_is_over(const struct ofi_connection *connection)
{
    return connection->has_ended || connection->is_draining;
}

static inline bool connection_can_send(const struct ofi_connection *connection)
{
    return connection->link.state == LINK_UP && !connection_is_over(connection);
}

static inline bool connection_raises_events(const struct ofi_connection *connection)
{
    return connection->phase == PHASE_OWNED && !connection->ofi->is_exiting;
}
