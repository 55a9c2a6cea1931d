#include "core/dynamic/join.h"

#include "base/clock.h"
#include "core/dynamic/accept_connect.h"
#include "core/dynamic/port.h"
#include "core/engine/engine.h"
#include "core/runtime/error_detail.h"
#include "core/runtime/global_lock.h"

#include <string.h>
#include <sys/socket.h>

static int check_peer(void *peer)
{
    /* Asking also connects to the peer, and only through a connection is the termination of another job seen.
     */
    if (process_is_finalizing(peer) || accept_connect_is_gone(peer))
        return error_detail(MPI_ERR_PORT, "the process at the other end of the socket is gone");
    return MPI_SUCCESS;
}

/* Unlike MPI_Comm_accept it waits for one known client, which may terminate before it has connected. */
static int accept_peer(const char *own_port, const char *peer_port, struct comm *self, struct comm **result)
{
    struct port_address address = {0};
    int error = port_parse_name(peer_port, &address);
    if (error)
        return error;
    struct process *peer = process_address_resolve(&address.owner);
    struct expected_client client = {.id = peer->contact.id, .check = check_peer, .state = peer};
    struct connect_exchange exchange = {.error = accept_connect_check_reachable(peer)};
    if (!exchange.error)
        exchange = accept_as_leader(own_port, self->group, &client);
    process_release(peer);
    return connect_exchange_finish(exchange, 0, self, result);
}

static bool swap_port_names(int descriptor, const char *own_port, char *peer_port)
{
    struct global_lock_saved_state pause = global_lock_suspend();
    bool swapped = send(descriptor, own_port, MPI_MAX_PORT_NAME, MSG_NOSIGNAL) == MPI_MAX_PORT_NAME &&
                   recv(descriptor, peer_port, MPI_MAX_PORT_NAME, MSG_WAITALL) == MPI_MAX_PORT_NAME;
    global_lock_resume(pause);
    peer_port[MPI_MAX_PORT_NAME - 1] = '\0';
    return swapped;
}

int join_over_socket(int descriptor, struct comm **result)
{
    char own_port[MPI_MAX_PORT_NAME] = "";
    char peer_port[MPI_MAX_PORT_NAME] = "";
    port_open(own_port);
    bool swapped = swap_port_names(descriptor, own_port, peer_port);
    struct comm *self = object_from_handle(MPI_COMM_SELF, OBJECT_COMM);
    int error;
    if (!swapped || !self)
        error = error_detail(MPI_ERR_ARG, "fd is %d, which is not a socket to a joining process", descriptor);
    else if (strcmp(own_port, peer_port) < 0) /* both sides agree on this, so one is the server */
        error = accept_peer(own_port, peer_port, self, result);
    else
        error = connect_with_timeout(peer_port, NEVER, 0, self, result);
    port_close(own_port);
    return error;
}
