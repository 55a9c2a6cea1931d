#include "transport/ofi/tcp_status.h"

#include <linux/sockios.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

enum { TCP_STATE_ESTABLISHED = 1 }; /* as in <netinet/tcp.h>, which lacks the newer fields of tcp_info */

bool tcp_has_unread(int socket)
{
    int bytes = 0;
    return socket >= 0 && ioctl(socket, SIOCINQ, &bytes) == 0 && bytes > 0;
}

static struct tcp_info describe(int socket)
{
    struct tcp_info info = {0};
    if (socket >= 0)
        getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
    return info;
}

bool tcp_has_delivered_all(int socket)
{
    /* A reset empties the queue too. */
    struct tcp_info info = describe(socket);
    return info.tcpi_state == TCP_STATE_ESTABLISHED && info.tcpi_unacked == 0 && info.tcpi_notsent_bytes == 0;
}

bool tcp_has_lost_segments(int socket)
{
    /* A segment that the peer reports as a duplicate was sent again only because its answer was slow. */
    struct tcp_info info = describe(socket);
    return info.tcpi_rcv_ooopack > 0 || info.tcpi_total_retrans > info.tcpi_dsack_dups;
}
