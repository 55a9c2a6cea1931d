/* The inside of the libfabric transport, shared by its files:
 *   transport.c   reads the queues, and sleeps        connection.c  makes and ends channels
 *   send.c        packs frames into packets           receive.c     unpacks them
 *   copy.c        moves large messages directly       stall.c       finds connections that are stuck
 *
 * Reading the completion queue (fabric_harvest) only records what happened and marks the channel busy, so it
 * may be done at any time. Events are raised later, when poll serves the busy channels. A closed channel is
 * freed only after the queue has been seen empty, since completions point into it.
 *
 * Calls come from one thread at a time. */
#pragma once

#include "base/clock.h"
#include "base/compiler.h"
#include "transport/fabric/handshake.h"
#include "transport/fabric/provider.h"
#include "transport/fabric/record.h"

/* What libfabric hands back with a completion. */
struct operation {
    struct fi_context context;
    struct connection *connection;
    void (*complete)(struct operation *operation, size_t bytes, bool succeeded);
};

struct packet {
    struct operation operation;
    struct registration registration;
    size_t used;
    uint64_t frames;  /* of a packet to be sent: how many the channel had committed with its last record */
    void *attachment; /* if set, the bytes are there and not below */
    struct packet *prev, *next;
    _Alignas(RECORD_ALIGNMENT) uint8_t bytes[PACKET_BYTES];
};

struct sender {
    struct packet *waiting; /* not yet given to libfabric; records are added to the last */
    struct packet *posted;
    unsigned packets; /* in both lists */
    uint32_t sequence;
    uint64_t attachments, attachments_sent;
    struct record *reserved;
    unsigned burst; /* frames committed in quick succession since the last flush */
    int64_t last_commit;
    int64_t awaited_since; /* when is_acknowledged became false; 0 while it is true */
    bool failed;
};

struct receiver {
    struct packet *posted, *arrived;
    uint32_t sequence;
    size_t attached_bytes; /* that are expected */
    void *spill;           /* for an attachment that the owner has no place for */
    bool garbled;          /* nothing more may be delivered */
};

struct copier {
    struct exposure *exposures;
    uint64_t last_region;
    struct push *pushes; /* the peer's pulls, oldest first */
    struct operation write;
    struct exposure *being_written;
    struct get *fetches; /* this side's, oldest first */
};

enum connection_state {
    CONNECTION_CALLING,
    CONNECTION_ACCEPTING,
    CONNECTION_OPEN,
    CONNECTION_BROKEN,   /* nothing more will arrive; closed is yet to be raised */
    CONNECTION_REPORTED, /* closed was raised */
    CONNECTION_CLOSED,   /* by its owner */
};

enum busyness {
    CONNECTION_IDLE,
    CONNECTION_RETRYING, /* it waits for something that no descriptor signals */
    CONNECTION_HAS_WORK,
};

struct connection {
    struct channel channel;
    struct fabric *fabric;
    struct fid_ep *endpoint;
    int socket;
    enum connection_state state;
    struct sender sender;
    struct receiver receiver;
    struct copier copier;
    struct contact called;    /* this and the next two are the caller's */
    uint32_t admitted_before; /* see struct greeting */
    struct welcome expected;
    int64_t silent_since;    /* 0 unless it is being drained */
    uint32_t drain_sequence; /* of the receiver at that time */
    bool may_stall;          /* bytes have gone out since the socket was last seen with all acknowledged */
    unsigned unanswered_checks;
    enum busyness busyness;
    struct connection *busy_prev, *busy_next;
    struct connection *prev, *next;
};

struct fabric {
    struct transport transport;
    struct provider provider;
    const struct channel_events *events;
    struct doorman doorman;
    struct connection *connections, *busy, *closed;
    bool some_are_ending; /* some may be broken or being drained */
    bool progressed;      /* something happened that the next poll must report */
    struct packet *spare_packets;
    unsigned spare_count;
    void *spare_spill;
    struct lingering *lingering;
    int reset_watch; /* -1 unless the provider loses data on a reset */
    int bell;        /* wakes a sleeper for work that another thread has found or made */
    bool armed, rung;
    bool may_stall; /* some connection may */
    int64_t timeout, next_stall_check;
    int64_t accept_failing_since; /* 0 unless the provider lacks a descriptor for a caller */
};

/* The words of a region. One of them is 0, and the other counts from 1 on each connection. */
enum { REGION_EXPOSURE, REGION_ATTACHMENT };

static inline struct connection *connection_of(struct channel *channel)
{
    return container_of(channel, struct connection, channel);
}

/* transport.c */
/* True if it found the completion queue empty. */
bool fabric_harvest(struct fabric *fabric);
/* Takes the completions of sends that the kernel has accepted at once, where that costs no system call. */
void fabric_harvest_sends(struct fabric *fabric);
void fabric_mark_busy(struct connection *connection);
void fabric_mark_retrying(struct connection *connection);
void fabric_wake(struct fabric *fabric);

/* stall.c */
void stall_check(struct fabric *fabric);

/* Call when bytes go out. */
static inline void stall_watch(struct connection *connection)
{
    struct fabric *fabric = connection->fabric;
    connection->may_stall = true;
    if (unlikely(!fabric->may_stall) && fabric->timeout) {
        fabric->may_stall = true;
        fabric_wake(fabric);
    }
}

/* packet.c */
static inline void *packet_start(struct packet *packet)
{
    return packet->attachment ? packet->attachment : packet->bytes;
}

struct packet *packet_take(struct connection *connection,
                           void (*complete)(struct operation *, size_t bytes, bool succeeded));
void packet_give_back(struct fabric *fabric, struct packet **list, struct packet *packet);
void packet_give_back_all(struct fabric *fabric, struct packet **list);
/* Room for any attachment. */
void *packet_take_spill(struct fabric *fabric);
/* Takes NULL too. */
void packet_give_back_spill(struct fabric *fabric, void *spill);
void packet_free_spares(struct fabric *fabric);

/* connection.c */
struct channel *connection_call(struct transport *transport, const struct contact *peer, void *owner);
/* Handles one event of the event queue. False if there was none. */
bool connection_handle_event(struct fabric *fabric);
/* Keeps libfabric's error, a positive number, as the reason for the ending that will follow. If it tells of a
 * shortage on this host, the process ends instead. */
void connection_note_error(struct connection *connection, int error);
void connection_break(struct connection *connection);
/* Both of the above. */
void connection_fail(struct connection *connection, int error);
/* Breaks it for a reason of the transport's own. */
void connection_give_up(struct connection *connection, int error, const char *text);
void connection_drain(struct channel *channel);
/* Raises closed on the channels that have ended. True if there were any. */
bool connection_report_endings(struct fabric *fabric);
void connection_close(struct channel *channel);
void connection_free_closed(struct fabric *fabric);

/* send.c */
bool sender_reserve(struct channel *channel, size_t wanted, struct frame_space *space);
void sender_commit(struct channel *channel);
void sender_attach(struct channel *channel, const void *buffer, size_t bytes, struct region *region);
bool sender_flush(struct channel *channel);
bool sender_is_acknowledged(struct channel *channel);
/* Sends a record that is not a frame. There is always room for one. */
void sender_send_record(struct connection *connection, enum record_kind kind, const struct pull *pull);
/* Gives the waiting packets to libfabric. */
void sender_post(struct connection *connection);
void sender_fail(struct connection *connection);

/* receive.c */
void receiver_start(struct connection *connection);
void receiver_deliver(struct connection *connection);

/* copy.c */
bool copier_expose(struct channel *channel, const void *buffer, size_t bytes, struct region *region);
bool copier_withdraw(struct channel *channel, const struct region *region, bool get_done);
enum get_result copier_fetch(struct channel *channel, const struct region *region, void *destination,
                             size_t bytes, void *cookie);
/* False if the record makes no sense. */
bool copier_receive(struct connection *connection, const struct record *record);
/* Goes on with the peer's pulls. */
void copier_serve(struct connection *connection);
void copier_fail_fetches(struct connection *connection);
/* After the endpoint is closed. */
void copier_close(struct connection *connection);
