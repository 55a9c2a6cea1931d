/* A transport that does all that channel.h allows: it delays frames, runs out of room, holds frames back, and
 * closes at any frame. Which of the optional operations its channels have is drawn anew for each network. */
#pragma once

#include "transport/channel.h"

void network_create(void);
/* Every transport must have been closed. */
void network_destroy(void);
struct transport *network_open_transport(int rank);

/* Breaks one connection, if there is any. Each direction loses its frames from a random one on. */
void network_break_connection(void);
/* Grows whenever anything moves. */
uint64_t network_activity(void);
