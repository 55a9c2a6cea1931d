/* The state of the libfabric transport: one struct ofi_transport, and a struct ofi_connection for each
 * channel, with a section for each of send.c, receive.c and rdma.c.
 *
 * Reading the completion queue (cq_poll) only records what happened and marks the connection busy, so it may
 * be done at any time. Events are raised later, when poll serves the busy connections. A closed connection is
 * freed only after the queue has been seen empty, since completions point into it. */
#pragma once

#include "base/compiler.h"
#include "transport/ofi/handshake.h"
#include "transport/ofi/provider.h"
#include "transport/ofi/wire_format.h"

/* What libfabric hands back with a completion. */
struct ofi_operation {
    struct fi_context context;
    struct ofi_connection *connection;
    void (*complete)(struct ofi_operation *operation, size_t bytes, bool succeeded);
};

struct ofi_packet {
    struct ofi_operation operation;
    struct ofi_registration registration;
    size_t used;
    uint64_t frames;     /* of a packet to be sent: how many the channel had committed with its last record */
    void *zcopy_payload; /* if set, the packet stands for this zero-copy payload, and `bytes` is unused */
    struct ofi_packet *prev, *next;
    _Alignas(RECORD_ALIGNMENT) uint8_t bytes[PACKET_BYTES];
};

struct ofi_sender {
    struct ofi_packet *waiting; /* not yet given to libfabric; records are added to the last */
    struct ofi_packet *posted;
    unsigned packets; /* in both lists */
    uint32_t sequence;
    uint64_t zcopy_committed; /* zero-copy payloads that were committed */
    uint64_t zcopy_sent;
    struct ofi_record *reserved;
    unsigned burst; /* frames committed in quick succession since the last flush */
    int64_t last_commit;
    int64_t awaited_since; /* when is_acknowledged became false; 0 while it is true */
    bool failed;
};

struct ofi_receiver {
    struct ofi_packet *posted;
    struct ofi_packet *arrived; /* and not yet delivered */
    uint32_t sequence;
    size_t zcopy_bytes;  /* of the zero-copy payload that comes next */
    void *bounce_buffer; /* for a zero-copy payload that the owner has no place for */
    bool is_corrupt;     /* nothing more may be delivered */
};

struct ofi_rdma {
    struct rdma_source *sources;
    uint64_t last_region;
    struct rdma_write *writes; /* the peer's get requests, oldest first */
    struct ofi_operation write;
    struct rdma_source *being_written;
    struct rdma_get *gets; /* this side's, oldest first */
};

enum connection_state {
    CONNECTION_CONNECTING,
    CONNECTION_ACCEPTING,
    CONNECTION_OPEN,
    CONNECTION_BROKEN,   /* nothing more will arrive; closed is yet to be raised */
    CONNECTION_REPORTED, /* closed was raised */
    CONNECTION_CLOSED,   /* by its owner */
};

enum connection_activity {
    CONNECTION_IDLE,
    CONNECTION_RETRYING, /* it waits for something that no descriptor signals */
    CONNECTION_HAS_WORK,
};

struct ofi_connection {
    struct channel channel;
    struct ofi_transport *ofi;
    struct fid_ep *endpoint;
    int socket; /* the provider's, or -1 */
    enum connection_state state;
    struct ofi_sender sender;
    struct ofi_receiver receiver;
    struct ofi_rdma rdma;
    struct contact peer;      /* this and the next two are set on the side that connects */
    uint32_t admitted_before; /* see struct ofi_request */
    struct ofi_acceptance expected;
    int64_t silent_since;    /* 0 unless it is being drained */
    uint32_t drain_sequence; /* of the receiver at that time */
    bool awaits_ack;         /* bytes have gone out since the socket was last seen with all acknowledged */
    unsigned unanswered_checks;
    enum connection_activity activity;
    struct ofi_connection *busy_prev, *busy_next;
    struct ofi_connection *prev, *next;
};

struct ofi_transport {
    struct transport transport;
    struct ofi_provider provider;
    const struct channel_events *events;
    struct ofi_acceptor acceptor;
    struct ofi_connection *connections;
    struct ofi_connection *busy;   /* those of them that are not idle */
    struct ofi_connection *closed; /* to be freed */
    bool some_are_closing;         /* some may be broken or being drained */
    bool progressed;               /* something happened that the next poll must report */
    struct ofi_packet *spare_packets;
    unsigned spare_count;
    void *spare_bounce_buffer;
    struct lingering_socket *lingering;
    int reset_watch;       /* -1 unless the provider loses data on a reset */
    int wakeup_descriptor; /* wakes a sleeper for work that another thread has found or made */
    bool armed;
    bool is_woken;   /* the wake-up descriptor is readable */
    bool awaits_ack; /* some connection may await one */
    int64_t timeout; /* for an acknowledgement; 0 for never */
    int64_t next_ack_check;
    int64_t accept_failing_since; /* 0 unless the provider lacks a descriptor to accept with */
};

/* The words of a region. One of them is 0, and the other counts from 1 on each connection. */
enum { REGION_RDMA_SOURCE, REGION_ZCOPY };

static inline struct ofi_transport *ofi_transport_of(struct transport *transport)
{
    return container_of(transport, struct ofi_transport, transport);
}

static inline struct ofi_connection *connection_of(struct channel *channel)
{
    return container_of(channel, struct ofi_connection, channel);
}
