/* What the kernel knows about a TCP socket of the provider's. Every function accepts -1, for none, and is
 * false of it. Any thread may call these. */
#pragma once

#include <stdbool.h>

/* Whether the peer's host has acknowledged every byte. It does so also for a process that is stopped. */
bool tcp_has_delivered_all(int socket);
bool tcp_has_unread(int socket);
/* Whether a segment has ever gone missing, in either direction. */
bool tcp_has_lost_segments(int socket);
