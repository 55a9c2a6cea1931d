/* How the links of the tree of agents are authenticated. Whoever opens one first sends a hello, which is
 * signed with a secret of the listening end. The link's keys follow from the same two, and no hello is
 * accepted twice.
 *
 * An agent signs its requests to the front end with the `upward_key` of its bootstrap. The hello for a parent
 * is signed with that parent's `downward_key`, so the front end makes it, and sends it as a ticket. Plain
 * values. */
#pragma once

#include "base/socket_address.h"
#include "launcher/common/message_stream.h"

enum { TREE_AGENT_ID_BYTES = 8 };

struct tree_hello {
    union {
        uint8_t agent_id[TREE_AGENT_ID_BYTES]; /* to the front end: the start of the bootstrap's token */
        struct {
            uint32_t host;
            uint32_t parent_epoch;
        };
    };
    uint32_t epoch;
    uint32_t port; /* to the front end: where the agent listens for children */
    uint8_t signature[16];
};

/* All that it takes to open one link. */
struct tree_ticket {
    union socket_address address;
    struct tree_hello hello;
    struct message_stream_keys keys; /* of the end that connects */
};

/* Signs the ticket's hello, and sets its keys. */
void tree_ticket_sign(struct tree_ticket *ticket, const uint8_t secret[crypto_generichash_KEYBYTES]);
/* For the end that listens. If the signature is right, it sets that end's keys. */
bool tree_ticket_check(const struct tree_hello *hello, const uint8_t secret[crypto_generichash_KEYBYTES],
                       struct message_stream_keys *keys);
