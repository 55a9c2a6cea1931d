/* The receiving side of a partitioned operation that has a peer. Call with the global lock held. */
#pragma once

#include "core/p2p/partition_pieces.h"

void partition_receive_start(struct partitioned *operation);
/* Whether all bytes of this partition are in the buffer. */
bool partition_receive_has(const struct partitioned *operation, int partition);
