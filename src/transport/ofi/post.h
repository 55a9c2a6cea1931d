/* Hands a connection's packets to libfabric, and keeps them until they are acknowledged: the I/O around the
 * sender of replay.h. Calls come from one thread at a time. */
#pragma once

#include "transport/ofi/state.h"

static inline bool post_has_open_records(const struct ofi_sender *sender)
{
    return sender->open && sender->open->used > sizeof(struct packet_header);
}

/* Whether the connection may begin another packet, as far as libfabric's queue goes. */
bool post_has_room(const struct ofi_connection *connection);
/* Ends the open packet, if there is one. */
void post_seal(struct ofi_connection *connection);
/* Posts what is waiting: a probe, numbered packets, and then the open one. */
void post_waiting(struct ofi_connection *connection);
/* As the answer to a probe, if one is owed. */
void post_ack(struct ofi_connection *connection);
/* Posts a packet that is not numbered; `body` follows its header. False if that must be tried again later. */
bool post_control(struct ofi_connection *connection, enum packet_kind kind, const void *body, size_t bytes);
/* Has the next poll send a probe, unless one is unanswered. */
void post_ask_for_ack(struct ofi_connection *connection);

/* The channel's operation. It sends the peer something, even if libfabric has lost the completions of all
 * earlier probes. */
void post_note_peer_polling(struct channel *channel);

/* False if the acknowledgement is not valid. */
bool post_on_ack(struct ofi_connection *connection, uint32_t ack);
void post_on_probe_answer(struct ofi_connection *connection, uint32_t probe);

/* FI_EP_MSG: the endpoint is closed, and its completions are read. */
void post_on_link_closed(struct ofi_connection *connection);
/* Gives back all packets, or leaves that to their completions. */
void post_abandon(struct ofi_connection *connection);
