#include "transport/ofi/ack_timeout.h"

#include "base/clock.h"
#include "transport/ofi/connection_failure.h"
#include "transport/ofi/tcp_status.h"

#include <errno.h>
#include <utlist.h>

enum { CHECKS_PER_TIMEOUT = 8 };

/* Returns whether the connection needs watching still. */
static bool check(struct ofi_connection *connection, int64_t now)
{
    enum tcp_health health = tcp_health(connection->socket);
    if (health != TCP_RETRANSMITTING)
        connection->unanswered_checks = 0;
    else if (++connection->unanswered_checks > CHECKS_PER_TIMEOUT &&
             now - tcp_last_ack_time(connection->socket, now) > connection->ofi->timeout)
        connection_give_up(connection, ETIMEDOUT, "its host does not acknowledge what is sent to it");
    return health != TCP_ALL_ACKNOWLEDGED || connection->sender.posted || connection->rdma.being_written;
}

void ack_timeout_check(struct ofi_transport *ofi)
{
    int64_t now = clock_now();
    if (now < ofi->next_ack_check)
        return;
    ofi->next_ack_check = now + ofi->timeout / CHECKS_PER_TIMEOUT;
    ofi->awaits_ack = false;
    struct ofi_connection *connection;
    DL_FOREACH (ofi->connections, connection) {
        connection->awaits_ack = connection->awaits_ack && check(connection, now);
        ofi->awaits_ack |= connection->awaits_ack;
    }
}
