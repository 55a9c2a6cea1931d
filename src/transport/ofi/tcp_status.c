#include "transport/ofi/tcp_status.h"

#include "base/clock.h"

#include <linux/sockios.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <utlist.h>

enum { TCP_STATE_CLOSED = 7 }; /* TCP_CLOSE of <netinet/tcp.h>, which lacks the newer fields of tcp_info */

static int queued_bytes(int socket, unsigned long queue)
{
    int bytes = 0;
    return socket >= 0 && ioctl(socket, queue, &bytes) == 0 ? bytes : 0;
}

bool tcp_has_unread(int socket)
{
    return queued_bytes(socket, SIOCINQ) > 0;
}

int tcp_send_queue_bytes(int socket)
{
    return queued_bytes(socket, SIOCOUTQ);
}

static struct tcp_info describe(int socket)
{
    struct tcp_info info = {0};
    getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info});
    return info;
}

bool tcp_has_unacknowledged(int socket)
{
    /* A reset empties the queue, but SIOCOUTQ would go on counting its bytes. */
    struct tcp_info info = describe(socket);
    return info.tcpi_state != TCP_STATE_CLOSED && (info.tcpi_unacked > 0 || info.tcpi_notsent_bytes > 0);
}

bool tcp_has_lost_segments(int socket)
{
    /* A segment that the peer reports as a duplicate was sent again only because its answer was slow. */
    struct tcp_info info = describe(socket);
    return info.tcpi_rcv_ooopack > 0 || info.tcpi_total_retrans > info.tcpi_dsack_dups;
}

enum tcp_health tcp_health(int socket)
{
    struct tcp_info info = describe(socket);
    if (info.tcpi_retransmits > 0 || info.tcpi_probes > 1)
        return TCP_RETRANSMITTING;
    return info.tcpi_unacked > 0 || queued_bytes(socket, SIOCOUTQ) > 0 ? TCP_SENDING : TCP_ALL_ACKNOWLEDGED;
}

int64_t tcp_last_ack_time(int socket, int64_t now)
{
    return now - describe(socket).tcpi_last_ack_recv * MILLISECOND;
}
