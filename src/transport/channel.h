/* The one interface between MPI and a network. A transport makes channels; a channel carries frames to and
 * from one peer, reliably and in order, until it closes. It never leaves a gap: it closes instead.
 *
 * Either side may connect. If both do so at once the pair has two channels, and each side sends on one of its
 * own choice, so nothing has to be negotiated.
 *
 * A transport owns its channels. Calls come from one thread at a time, and none blocks. Events are raised
 * only from within poll and poll_connections; a handler may reserve, commit, get, connect and close, also on
 * the channel that raised the event. */
#pragma once

#include "base/process_id.h"

#include <stddef.h>
#include <sys/types.h>

enum { FRAME_HEADER_BYTES = 32, FABRIC_ADDRESS_BYTES = 64 };
enum { CHANNEL_MAX_EAGER_LIMIT = 1 << 20 }; /* no channel's eager_limit is larger */
enum { TRANSPORT_SLOT_AREA_BYTES = 640 * 1024 };

/* Room for one frame in the channel's own memory. The header is aligned to 8 bytes. */
struct frame_space {
    void *header;
    void *payload;
    size_t payload_bytes;
};

/* Names a contiguous buffer that the peer may copy from. Only the transport understands it. */
struct channel_region {
    uint64_t words[3];
};

enum get_result {
    GET_DONE,
    GET_PENDING, /* the event get_done follows, before closed at the latest, unless the owner closes */
    GET_REFUSED, /* nothing can be trusted of the destination; move the bytes in frames instead */
};

struct channel {
    const struct channel_operations *operations;
    void *owner;
    uint32_t eager_limit;     /* a longer message waits for its receive */
    uint32_t zcopy_threshold; /* a message this long arrives sooner by commit_zcopy; 0 if there is none */
    /* The peer's core shares no cache with this one, so it reads a long payload sooner if that is written
     * with nontemporal stores. */
    bool prefers_nontemporal;
    /* A hint, which the event received may set: the owner is ready for the next frame too. */
    bool expects_frame;
    /* Set by the owner, from reserve to commit: another frame or a flush follows before anybody waits for
     * this one, so a channel that has flush may hold it back. */
    bool may_hold_frame;
    /* Likewise: more frames follow, though perhaps not soon. So a burst shares a packet earlier. */
    bool expects_burst;
    /* Counted only by a channel that has flush. A frame is sent once it has left this process's memory,
     * which may be within commit. */
    uint64_t frames_committed;
    uint64_t frames_sent;
    /* Why it closed, as an errno value or libfabric's, and as a static text. 0 if the peer just hung up. */
    int error;
    const char *error_text;
    /* The peer's slot_area, readable and writable, from before its first frame until the owner closes. NULL
     * until then, and where the transport has none. */
    void *peer_slot_area;
};

struct channel_operations {
    /* Finds room for a frame with as much of `wanted` payload bytes as the channel likes to carry at once: at
     * least 1024, or all. False while there is no room, or the connection is not yet made; arm then sees to
     * it that the descriptor wakes the caller when that changes. */
    bool (*reserve)(struct channel *channel, size_t wanted, struct frame_space *space);
    /* About how many bytes of payload it would take now, in any number of frames, if the peer read none. Only
     * for a channel without flush and commit_zcopy, and it may be NULL. */
    size_t (*room)(struct channel *channel);
    /* Sends the frame just reserved. */
    void (*commit)(struct channel *channel);
    /* Does the same, and sends a zero-copy payload behind the frame: at most `eager_limit` bytes, straight
     * from the buffer. Keep the buffer until deregister_buffer is true of the region. */
    void (*commit_zcopy)(struct channel *channel, const void *buffer, size_t bytes,
                         struct channel_region *region);
    /* Pushes out committed frames that the channel holds back to batch them. True when all are sent. NULL,
     * like is_acknowledged, where a frame is with the peer as soon as it is committed. */
    bool (*flush)(struct channel *channel);
    /* Whether the peer's host has all the frames that were sent, or the connection is gone. Until then the
     * end of this process can still lose them. It moves no data, so poll while it is false; arm then keeps
     * sleeps short.
     */
    bool (*is_acknowledged)(struct channel *channel);

    /* Whether the frames committed so far are certain to be delivered before the peer's owner closes or
     * drains the channel, whenever it does. Such a channel must be drained before it is closed. NULL where
     * that is never so. */
    bool (*is_delivery_certain)(struct channel *channel);

    /* For a rendezvous in which the receiver gets the bytes from the sender's buffer; all three may be NULL.
     * Registration may be refused. After deregistration the caller may reuse the buffer; unless `get_done`
     * says that the peer is done with it, no get that is under way or still to come may succeed with other
     * bytes than it held. deregister_buffer is false while a write from the buffer is under way: keep the
     * buffer, and ask again until it is true or the channel is closed. */
    bool (*register_buffer)(struct channel *channel, const void *buffer, size_t bytes,
                            struct channel_region *region);
    bool (*deregister_buffer)(struct channel *channel, const struct channel_region *region, bool get_done);
    /* Copies the start of a region that was announced on this channel. */
    enum get_result (*get)(struct channel *channel, const struct channel_region *region, void *destination,
                           size_t bytes, void *cookie);

    /* Answers the event silent, of either side. NULL where that is never raised. */
    void (*note_peer_polling)(struct channel *channel);

    /* The peer is known to have terminated: deliver what it had committed, then raise closed, within a short
     * bound. */
    void (*drain)(struct channel *channel);
    /* Gives the channel up. It raises no further event and touches no buffer of the caller's again. Flushed
     * frames still arrive. */
    void (*close)(struct channel *channel);
};

struct transport;

struct channel_events {
    /* A peer has proved the key. Returns the channel's owner, or NULL to refuse it. */
    void *(*accepted)(struct transport *transport, struct channel *channel, struct process_id peer);
    /* The frame is valid during the call only. */
    void (*received)(struct channel *channel, const void *header, const void *payload, size_t payload_bytes);
    /* The frame just received has a zero-copy payload. Returns where it is to go, or NULL to leave that to
     * the channel. No other frame comes before zcopy_done. */
    void *(*place)(struct channel *channel, size_t bytes);
    /* The zero-copy payload has arrived. The channel's own memory is valid during the call only. */
    void (*zcopy_done)(struct channel *channel, const void *payload, size_t bytes);
    void (*get_done)(struct channel *channel, void *cookie, bool succeeded);
    /* The peer does not answer. Find out by another way whether it is polling its transports, and if so call
     * note_peer_polling. Only then is the network to blame. It is raised again and again, and may be NULL. */
    void (*silent)(struct channel *channel);
    /* The peer closed, died or cannot be reached, and all that arrived was delivered. The owner must close.
     */
    void (*closed)(struct channel *channel);
};

struct fabric_address {
    uint32_t length; /* 0: the process does not listen on the fabric */
    uint8_t bytes[FABRIC_ADDRESS_BYTES];
};

/* What it takes to connect to a process. */
struct contact {
    struct process_id id;
    struct world_key key;       /* of that process's world */
    uint64_t host;              /* equal for processes that can share memory */
    bool oversubscribed;        /* that host has more ranks than processors */
    uint8_t provider;           /* 1 + its index in ofi/provider_list.h; 0 without libfabric */
    bool uses_fast_network;     /* and not the network of its control plane */
    uint32_t collective_digest; /* of the settings by which it chooses a collective's algorithm */
    uint32_t locality;          /* the NUMA node and the cache to which it is bound */
    struct fabric_address fabric;
};

struct transport {
    const struct transport_operations *operations;
    int descriptor;     /* becomes readable when, after arm, there is something to poll */
    void *owner;        /* for the event accepted */
    bool shares_memory; /* with all that it reaches, so a frame is with the peer as soon as it is committed */
    bool accepts_unpolled; /* a peer's first frame leaves although this process does not poll */
    bool polls_sockets;    /* so a poll that finds nothing costs a system call */
    /* Zeroed pages that the peers map too, for the owner's use, from the first channel until the transport
     * closes. NULL until then, and where there is no such memory. */
    void *slot_area;
    bool has_slot_area; /* now, or once it has a channel */
};

struct transport_operations {
    bool (*reaches)(const struct transport *transport, const struct contact *peer);
    /* A peer that cannot be reached shows as the event closed. Here and in all other calls, a lack of
     * descriptors or memory terminates this process (resource_shortage.h). */
    struct channel *(*connect)(struct transport *transport, const struct contact *peer, void *owner);
    /* The hot path: moves frames. True if anything happened. */
    bool (*poll)(struct transport *transport);
    /* The slow path, called every few tens of microseconds and after each sleep: connections, closings. */
    bool (*poll_connections)(struct transport *transport);
    /* For a process that exits, whose buffers may be gone: goes on with the frames that were sent, but raises
     * no event, now or later, and touches no buffer of the caller's. With `tells_peers` their channels close.
     * True while frames are on their way from a channel that was closed. NULL where there is nothing to do.
     */
    bool (*poll_before_exit)(struct transport *transport, bool tells_peers);
    /* Prepares for a sleep on the descriptor. Returns its longest safe length in nanoseconds: 0 if there is
     * work, NEVER for no limit. It is called again, without disarm, when a sleep runs out. */
    int64_t (*arm)(struct transport *transport);
    void (*disarm)(struct transport *transport);
    /* Closes every channel and frees the transport. */
    void (*close)(struct transport *transport);
};

struct transport_setup {
    struct process_id self;
    struct world_key key;
    uint64_t host;
    const struct channel_events *events;
    const char *listen_address; /* ofi only: the numeric IP address to listen on */
    const char *provider;       /* ofi only: a name of ofi/provider_list.h; NULL or empty for the best */
    pid_t launcher_pid;         /* shm only: an ancestor of all the ranks of this host; 0 for the parent */
    bool oversubscribed;        /* the host has more ranks than processors */
    /* ofi only: a channel closes when a peer that polls stays silent this long; 0 for never. */
    int64_t timeout;
};

/* Room for the text that says why a transport cannot be opened. */
enum { TRANSPORT_PROBLEM_BYTES = 512 };
