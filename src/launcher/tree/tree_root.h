/* The front end's part in the tree of agents (spec/tree.md), as a state machine with no I/O and no clock. It
 * gives each host its place, and sees to it that messages arrive once and in order however often that
 * changes.
 *
 * The caller owns the structure and the links, which are opaque here. One thread at a time may call. Call
 * tree_root_tick no later than `deadline`. */
#pragma once

#include "launcher/tree/tree_log.h"

enum tree_member_state {
    TREE_MEMBER_UNPLACED,
    TREE_MEMBER_PLACED, /* it has been sent to its parent, and has yet to join it */
    TREE_MEMBER_ATTACHED,
    TREE_MEMBER_REMOVED,
};

struct tree_member {
    uint32_t host;
    uint32_t epoch;
    enum tree_member_state state;
    bool has_joined; /* ever. From then on it is due every broadcast */
    bool is_suspect; /* a child has left it, and it has not been heard since */
    /* Since it was last attached. */
    unsigned failed_joins;
    unsigned waits;
    int64_t return_deadline; /* after its link has broken, or else NEVER */
    /* Since it last asked or was attached. */
    unsigned absent_sweeps;
    bool is_probed;

    struct tree_member *parent; /* NULL unless it is placed or attached */
    struct tree_member *children, *prev, *next;
    uint32_t child_count;
    uint32_t subtree_size;
    void *link; /* of a child of the root */

    struct tree_log log; /* of the messages for it alone */
    uint64_t acknowledged;
    struct tree_inbox inbox;
};

struct tree_root;

struct tree_root_driver {
    /* These six may not call the root. */
    void (*send)(struct tree_root *root, void *link, const struct tree_frame *frame);
    /* A short frame that was sent just before still leaves. Nothing more may be delivered from the link. */
    void (*close)(struct tree_root *root, void *link);
    /* What the member needs in order to join its parent, for TREE_REDIRECT. */
    struct tree_piece *(*make_ticket)(struct tree_root *root, const struct tree_member *member);
    /* The host has lost its place, or has asked for one. */
    void (*route_changed)(struct tree_root *root, uint32_t host);
    /* The host has sent or relayed a frame. */
    void (*heard)(struct tree_root *root, uint32_t host);
    /* It may be dead. If its agent's port turns out to be closed while the member `is_probed`, call
     * tree_root_on_port_closed. */
    void (*probe_port)(struct tree_root *root, uint32_t host);

    /* These three may send, broadcast and remove. */
    void (*attached)(struct tree_root *root, uint32_t host, bool is_first_time);
    void (*deliver)(struct tree_root *root, uint32_t host, const char *message, size_t bytes);
    /* Its agent is dead. It has been removed. */
    void (*lost)(struct tree_root *root, uint32_t host);
};

struct tree_root {
    const struct tree_root_driver *driver;
    uint32_t fan_out;
    int64_t return_timeout;
    int64_t deadline;
    int64_t next_sweep;          /* for the members that are absent */
    struct tree_member self;     /* the parent of the root's children */
    struct tree_member *members; /* by host */
    uint32_t host_limit;
    uint64_t last_sequence; /* of all that goes down, so that broadcasts keep their order among the rest */
    struct tree_log broadcasts;
    uint32_t acks_since_trim;
};

/* Hosts are numbered below `host_limit`. */
void tree_root_create(struct tree_root *root, const struct tree_root_driver *driver, uint32_t host_limit,
                      uint32_t fan_out, int64_t failure_timeout);
/* It closes no link. */
void tree_root_destroy(struct tree_root *root);

/* The host has opened this link to ask for a place. Its epoch is greater than the member's. */
void tree_root_on_request(struct tree_root *root, void *link, uint32_t host, uint32_t epoch);
void tree_root_on_frame(struct tree_root *root, void *link, const struct tree_frame *frame, int64_t now);
/* The link to this child of the root has failed. `is_orderly` means that the host has closed it. */
void tree_root_on_link_failed(struct tree_root *root, uint32_t host, bool is_orderly, int64_t now);
void tree_root_on_port_closed(struct tree_root *root, uint32_t host);
void tree_root_tick(struct tree_root *root, int64_t now);

/* Does nothing for a host that has never joined, or has been removed. */
void tree_root_send(struct tree_root *root, uint32_t host, struct tree_message message);
/* The same for every host, with one copy. */
void tree_root_broadcast(struct tree_root *root, struct tree_message message);
/* Gives the host up for good. Nothing more is delivered from it. */
void tree_root_remove(struct tree_root *root, uint32_t host);
/* Has every node end. Each closes its link when its children have closed theirs. */
void tree_root_end(struct tree_root *root);

/* The member that relays for this host, or NULL if the root is its parent or it has no place. */
const struct tree_member *tree_root_relay_of(const struct tree_root *root, uint32_t host);
