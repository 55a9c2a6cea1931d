/* An agent's part in the tree of agents (spec/tree.md), as a state machine with no I/O and no clock. It asks
 * the root for a place, relays for its children, watches its parent, and asks again when that fails it.
 *
 * The caller owns the structure and the links, which are opaque here. One thread at a time may call. After
 * each call, call tree_node_tick no later than tree_node_deadline. */
#pragma once

#include "launcher/tree/tree_log.h"

enum tree_node_state {
    TREE_NODE_ASKING,  /* the uplink leads to the root, which has yet to answer */
    TREE_NODE_PAUSED,  /* there is no uplink, and it will ask again */
    TREE_NODE_JOINING, /* the uplink leads to a parent, and TREE_ACCEPT has yet to come */
    TREE_NODE_ATTACHED,
    TREE_NODE_ENDING, /* after TREE_END, while it has children */
    TREE_NODE_ENDED,
};

enum tree_link_failure {
    TREE_LINK_CLOSED,  /* by the other end */
    TREE_LINK_REFUSED, /* nothing listens there */
    TREE_LINK_BROKEN,
};

struct tree_node;

/* Only `deliver` and `ended` may call the node, and only tree_node_send. */
struct tree_node_driver {
    /* These two open a link and return it. If it cannot be opened, that is reported later. */
    void *(*ask)(struct tree_node *node, uint32_t epoch);
    void *(*join)(struct tree_node *node, const struct tree_piece *ticket);
    void (*send)(struct tree_node *node, void *link, const struct tree_frame *frame);
    /* When the last packet came on a link to the root, or 0 if that is not connected. The root's kernel
     * answers while the front end is stopped, which no frame would show. */
    int64_t (*last_packet)(struct tree_node *node, void *link);
    /* Once for each link, also for one that has failed. Nothing more may be delivered from it. */
    void (*close)(struct tree_node *node, void *link);
    void (*deliver)(struct tree_node *node, struct byte_buffer message); /* which it takes */
    /* Once: the job is over, or the root is gone, out of reach or has given this host up. No link is left. */
    void (*ended)(struct tree_node *node);
};

struct tree_node {
    const struct tree_node_driver *driver;
    enum tree_node_state state;
    uint32_t host; /* once the root has answered */
    uint32_t epoch;
    void *uplink;
    bool is_uplink_to_root;
    /* One that has gone silent. Closing it would tell of this host's death, so it stays until the root has
     * answered. */
    void *former_uplink;
    unsigned unanswered_requests;
    struct tree_child *children;
    struct tree_route *routes; /* by host */

    int64_t failure_timeout;
    int64_t next_check;
    int64_t next_request;
    int64_t uplink_opened_at;
    int64_t last_contact; /* when the root's host is last known to have been within reach */
    /* When the silence of the root's host, and of the parent, began. They leave out the time for which this
     * agent itself did not run, as in a job that is suspended. */
    int64_t root_silent_since;
    int64_t parent_silent_since;
    int64_t clock_offset;   /* this clock less the parent's */
    int64_t last_heartbeat; /* when it was read; NEVER before the first of this parent */
    bool has_relayed_heartbeat;

    struct tree_log log;
    uint64_t last_sequence;
    struct tree_inbox inbox;
};

/* It asks for a place at once. */
void tree_node_create(struct tree_node *node, const struct tree_node_driver *driver, int64_t failure_timeout,
                      int64_t now);
/* It closes no link. */
void tree_node_destroy(struct tree_node *node);

int64_t tree_node_deadline(const struct tree_node *node);
void tree_node_tick(struct tree_node *node, int64_t now);

/* A host has opened this link with a ticket for this node's epoch `parent_epoch`. */
void tree_node_on_child(struct tree_node *node, void *link, uint32_t host, uint32_t epoch,
                        uint32_t parent_epoch, int64_t now);
void tree_node_on_frame(struct tree_node *node, void *link, const struct tree_frame *frame, int64_t now);
void tree_node_on_link_failed(struct tree_node *node, void *link, enum tree_link_failure failure,
                              int64_t now);

/* To the root. Does nothing once the node has ended. */
void tree_node_send(struct tree_node *node, struct tree_message message);
