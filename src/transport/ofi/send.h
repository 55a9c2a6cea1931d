/* The sending half of a channel: packs frames into packets. The first five are the channel's operations.
 * Calls come from one thread at a time. */
#pragma once

#include "transport/ofi/state.h"

bool sender_reserve(struct channel *channel, size_t wanted, struct frame_space *space);
void sender_commit(struct channel *channel);
void sender_commit_zcopy(struct channel *channel, const void *buffer, size_t bytes,
                         struct channel_region *region);
bool sender_flush(struct channel *channel);
bool sender_is_acknowledged(struct channel *channel);
/* Sends a record that is not a frame, with a request and an address if those are not NULL. There is always
 * room for one. */
void sender_send_record(struct ofi_connection *connection, enum record_kind kind,
                        const struct ofi_get_request *request, const struct fabric_address *address);
/* Sends the last record, once. */
void sender_close(struct ofi_connection *connection);
