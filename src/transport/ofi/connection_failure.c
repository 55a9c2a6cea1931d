#include "transport/ofi/connection_failure.h"

#include "base/clock.h"
#include "transport/ofi/busy_list.h"
#include "transport/ofi/provider.h"
#include "transport/resource_shortage.h"

void connection_note_error(struct ofi_connection *connection, int error)
{
    if (shortage_is_cause_of(error))
        provider_exit("use a connection", error, 0);
    /* These are how the provider reports the end of the file, and the operations that it ends with that. */
    bool is_hang_up = error == FI_ENOTCONN || error == FI_ESHUTDOWN || error == FI_ECANCELED;
    bool is_hang_up_in_handshake = error == FI_EIO && connection->state < CONNECTION_OPEN;
    if (is_hang_up || is_hang_up_in_handshake || connection->channel.error)
        return;
    connection->channel.error = error;
    connection->channel.error_text = libfabric.strerror(error);
}

void connection_fail(struct ofi_connection *connection, int error)
{
    connection_note_error(connection, error);
    connection_break(connection);
}

void connection_give_up(struct ofi_connection *connection, int error, const char *text)
{
    connection->channel.error = error;
    connection->channel.error_text = text;
    connection_break(connection);
}

void connection_break(struct ofi_connection *connection)
{
    if (connection->state >= CONNECTION_BROKEN)
        return;
    connection->state = CONNECTION_BROKEN;
    connection->ofi->some_are_closing = true;
    busy_list_wake_sleeper(connection->ofi);
}

void connection_drain(struct channel *channel)
{
    struct ofi_connection *connection = connection_of(channel);
    if (!connection->silent_since) {
        connection->silent_since = clock_now();
        connection->drain_sequence = connection->receiver.sequence;
    }
    connection->ofi->some_are_closing = true;
    busy_list_wake_sleeper(connection->ofi);
}

void connection_fail_sending(struct ofi_connection *connection)
{
    connection->sender.failed = true;
    connection_drain(&connection->channel);
}
