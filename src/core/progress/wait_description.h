/* What a wait waits for, as data: a tree whose leaves are events and whose inner nodes say whether all of
 * their children must happen or any one will do. MPI_Waitany of two receives is ANY_OF(MESSAGE, MESSAGE).
 *
 * A description starts zeroed, and owns its memory until it is cleared. One thread at a time may use it. */
#pragma once

#include "base/process_id.h"

#include <stddef.h>

enum wait_kind {
    WAIT_ALL_OF,
    WAIT_ANY_OF,
    WAIT_MESSAGE,    /* from the peer; with no peer, from any member of the communicator */
    WAIT_RECEIVE,    /* that the peer posts a receive for this process's message */
    WAIT_PEER_CALL,  /* that the peer makes a matching call, such as MPI_Win_unlock or MPI_Finalize */
    WAIT_PEER_REPLY, /* that the peer's library answers or takes bytes, which needs no call by the peer */
    WAIT_CLIENT,     /* that some process connects to a port */
    WAIT_LAUNCHER,   /* for its answer */
    WAIT_OWN_THREAD, /* that another thread of this process acts, as for a generalized request */
    WAIT_TIMEOUT,
};

struct wait_node {
    enum wait_kind kind;
    int depth;              /* 0 for a root. A node's children follow it, one level deeper */
    struct process_id peer; /* world 0 if there is none */
    uint64_t context;       /* the id of a context of the communicator, window or file; 0 if there is none */
    int tag;                /* of a message or a receive; may be MPI_ANY_TAG */
};

struct wait_description {
    struct wait_node *nodes;
    size_t count, capacity;
    int depth; /* of the next node */
};

/* Adds a leaf. Its depth is filled in here. */
void wait_description_add(struct wait_description *description, struct wait_node node);

/* What is added between the two is below one new node, of the kind WAIT_ALL_OF or WAIT_ANY_OF. */
void wait_description_begin(struct wait_description *description, enum wait_kind kind);
void wait_description_end(struct wait_description *description);

void wait_description_clear(struct wait_description *description);
