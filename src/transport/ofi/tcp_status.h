/* What the kernel knows about a TCP socket of the provider's. Every function accepts -1, for none. Any thread
 * may call these. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Bytes that the kernel is still trying to get to the peer's host. After this process has terminated it goes
 * on trying, unless something was unread or arrives later: then it resets the connection and drops them. */
bool tcp_has_unacknowledged(int socket);
bool tcp_has_unread(int socket);
/* Those that are unsent or unacknowledged. An end of file counts as one. */
int tcp_send_queue_bytes(int socket);
/* Whether a segment has ever gone missing, in either direction. */
bool tcp_has_lost_segments(int socket);

enum tcp_health {
    TCP_ALL_ACKNOWLEDGED, /* all is acknowledged */
    TCP_SENDING,          /* or waiting for a peer that does not read */
    TCP_RETRANSMITTING,   /* TCP is trying again */
};
enum tcp_health tcp_health(int socket);
/* When the last acknowledgement came. */
int64_t tcp_last_ack_time(int socket, int64_t now);
