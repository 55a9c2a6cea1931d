/* A link of the tree of agents: its frames, on an encrypted TCP connection. Frames that wait for room share
 * their pieces, so a broadcast is not copied for each link. A link owns its descriptor, and frees itself some
 * time after it is closed. Only the thread of the default libev loop may call this. */
#pragma once

#include "launcher/relay/tree_ticket.h"
#include "launcher/tree/tree_node.h"

struct tree_link;

/* Neither is called from within a function below, or after tree_link_close. */
struct tree_link_handlers {
    void (*on_frame)(struct tree_link *link, const struct tree_frame *frame);
    void (*on_failed)(struct tree_link *link, enum tree_link_failure failure); /* it must still be closed */
};

struct tree_link {
    const struct tree_link_handlers *handlers;
    uint32_t host; /* for the owner's use */
    struct message_stream stream;
    struct waiting_frame *waiting;
    ev_timer timer;
};

/* For a connection whose hello has been read and checked. */
struct tree_link *tree_link_accept(int descriptor, const struct message_stream_keys *keys,
                                   const struct tree_link_handlers *handlers);
/* The descriptor is a connection to the ticket's address, or -1 to have one made. */
struct tree_link *tree_link_connect(int descriptor, const struct tree_ticket *ticket,
                                    const struct tree_link_handlers *handlers);
void tree_link_send(struct tree_link *link, const struct tree_frame *frame);
/* What the kernel takes at once is still sent. */
void tree_link_close(struct tree_link *link);

/* Has the kernel probe an idle link each second, for tree_link_last_packet. */
void tree_link_keep_alive(const struct tree_link *link);
/* When the other host last sent anything, or 0 if the link is not connected. */
int64_t tree_link_last_packet(const struct tree_link *link);

/* The tree carries an agent_message and its payload as one run of bytes. */
struct tree_message tree_link_wrap(const struct agent_message *message, const void *payload, size_t bytes);
/* Takes the message from the start of such a run. False if it is not valid. */
bool tree_link_unwrap(const char *bytes, size_t count, struct agent_message *message);
