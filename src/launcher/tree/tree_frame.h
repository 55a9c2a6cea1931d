/* The frames of the tree of agents (spec/tree.md). The front end is its root, and each agent a node.
 *
 * A link carries frames between a parent and a child, in order, until it closes. A node's epoch counts its
 * requests for a place. Frames name it, so those of an earlier place are told apart. One thread uses each
 * piece. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum tree_frame_type {
    /* The root's answers to a request, on the link that the request has opened. */
    TREE_REDIRECT, /* join the parent that the piece names */
    TREE_WAIT,     /* ask again soon */
    TREE_REFUSE,   /* the host has been given up */

    /* Down to `host`. */
    TREE_ACCEPT, /* it has its place. It is also an answer, if the root itself is the parent */
    TREE_PROBE,  /* it is to send a TREE_ACK */
    TREE_DROP,   /* its parent is to close the link to it */

    /* Down to every node. */
    TREE_BROADCAST, /* as TREE_DATA */
    TREE_HEARTBEAT, /* from the parent */
    TREE_END,       /* the job is over */

    /* Between the root and `host`, either way. */
    TREE_DATA, /* the piece with the number `sequence` */
    TREE_ACK,

    /* Up, from the parent of `host`. */
    TREE_JOINED,
    TREE_CLOSED, /* the host has closed the link, as only its death does */
    TREE_BROKEN, /* the link has failed in another way */

    TREE_FRAME_TYPE_COUNT,
};

struct tree_header {
    uint32_t type; /* enum tree_frame_type */
    uint32_t host;
    uint32_t epoch;
    uint32_t ends_message; /* the piece is the last of its message */
    uint64_t sequence;
    uint64_t
        acknowledged; /* the last piece that the sender has got; in TREE_ACCEPT, TREE_DATA and TREE_ACK */
    /* In TREE_HEARTBEAT, by the parent's clock. */
    int64_t sent_at;
    int64_t last_contact; /* as in struct tree_node */
};

/* A part of a message. All the logs and links that hold it share one copy. */
struct tree_piece {
    unsigned references;
    size_t length;
    char bytes[];
};

/* Whoever keeps a frame that it is shown takes a reference. */
struct tree_frame {
    struct tree_header header;
    struct tree_piece *piece; /* or NULL */
};

/* With one reference, and bytes that are not set. */
struct tree_piece *tree_piece_create(size_t length);
/* These two take NULL as well. */
struct tree_piece *tree_piece_hold(struct tree_piece *piece);
void tree_piece_release(struct tree_piece *piece);
