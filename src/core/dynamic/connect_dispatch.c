#include "core/dynamic/connect_dispatch.h"

#include "core/dynamic/accept_connect.h"
#include "core/dynamic/connect_message.h"
#include "core/dynamic/port.h"
#include "core/engine/active_message.h"
#include "core/engine/library_engine.h"
#include "core/recovery/revocation.h"

static void on_message(struct process *sender, const void *bytes, size_t length)
{
    struct connect_message *message = connect_message_decode(sender, bytes, length);
    if (!message)
        return;
    if (message->header.revoked_nonce) {
        revocation_announce(message->header.revoked_nonce);
        connect_message_free(message);
        return;
    }
    switch (connect_tag_kind(message->header.tag)) {
    case CONNECT_INTERCOMM:
        connect_message_enqueue(message);
        break;
    case CONNECT_REQUEST:
        port_on_request(message);
        break;
    case CONNECT_REPLY:
    case CONNECT_DECISION:
        accept_connect_on_answer(message);
        break;
    }
}

void connect_dispatch_register(void)
{
    am_register(library_engine, AM_DYNAMIC, on_message);
}
