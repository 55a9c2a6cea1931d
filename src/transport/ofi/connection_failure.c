#include "transport/ofi/connection_failure.h"

#include "transport/ofi/busy_list.h"
#include "transport/resource_shortage.h"

static void note_error(struct ofi_connection *connection, int error)
{
    if (shortage_is_cause_of(error))
        provider_exit("use a connection", error, 0);
    /* These are how the provider reports the end of the file, and the operations that it ends with that. */
    bool is_hang_up = error == FI_ENOTCONN || error == FI_ESHUTDOWN || error == FI_ECANCELED;
    bool is_hang_up_in_handshake = error == FI_EIO && connection->link.state < LINK_UP;
    if (error && !is_hang_up && !is_hang_up_in_handshake)
        connection->link.error = error;
}

void link_fail_sending(struct ofi_connection *connection, int error)
{
    note_error(connection, error);
    if (connection->link.state != LINK_UP)
        return;
    if (connection->ofi->provider.kind->is_connected) {
        connection->link.state = LINK_FAILING;
        connection->link.retry_at = 0;
    } else if (!connection->sender.replay.is_suspended) {
        /* The provider connects again by itself, for the probe. */
        replay_suspend(&connection->sender.replay);
        connection->watch.probe_at = 0;
    } else {
        return;
    }
    busy_list_wake_by(connection, 0);
}

void link_end(struct ofi_connection *connection, int error)
{
    note_error(connection, error);
    if (connection->link.state == LINK_DOWN)
        return;
    connection->link.state = LINK_ENDED;
    busy_list_wake_by(connection, 0);
}

void connection_end(struct ofi_connection *connection)
{
    connection->has_ended = true;
    busy_list_wake_by(connection, 0);
}

void connection_fail(struct ofi_connection *connection)
{
    int error = connection->link.error;
    connection_give_up(connection, error, error ? libfabric.strerror(error) : NULL);
}

void connection_give_up(struct ofi_connection *connection, int error, const char *text)
{
    if (connection->has_ended)
        return;
    connection->channel.error = error;
    connection->channel.error_text = text;
    connection_end(connection);
}
