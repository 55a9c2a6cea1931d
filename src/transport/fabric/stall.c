/* Breaks a connection whose bytes the peer's host does not acknowledge, as when a firewall drops them. TCP
 * would try for a quarter of an hour. Its own time limit is of no use, since that also ends a connection
 * whose peer is merely not reading. */
#include "transport/fabric/fabric.h"
#include "transport/fabric/socket.h"

#include <errno.h>
#include <utlist.h>

enum { CHECKS_PER_TIMEOUT = 8 };

/* Returns whether the connection needs watching still. */
static bool check(struct connection *connection, int64_t now)
{
    enum socket_health health = socket_health(connection->socket);
    if (health != SOCKET_UNANSWERED)
        connection->unanswered_checks = 0;
    else if (++connection->unanswered_checks > CHECKS_PER_TIMEOUT &&
             now - socket_last_answer(connection->socket, now) > connection->fabric->timeout)
        connection_give_up(connection, ETIMEDOUT, "its host does not acknowledge what is sent to it");
    return health != SOCKET_SETTLED || connection->sender.posted || connection->copier.being_written;
}

void stall_check(struct fabric *fabric)
{
    int64_t now = clock_now();
    if (now < fabric->next_stall_check)
        return;
    fabric->next_stall_check = now + fabric->timeout / CHECKS_PER_TIMEOUT;
    fabric->may_stall = false;
    struct connection *connection;
    DL_FOREACH (fabric->connections, connection) {
        connection->may_stall = connection->may_stall && check(connection, now);
        fabric->may_stall |= connection->may_stall;
    }
}
