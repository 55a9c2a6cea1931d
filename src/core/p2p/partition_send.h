/* The sending side of a partitioned operation that has a peer. Call with the global lock held. */
#pragma once

#include "core/p2p/partition_pieces.h"

#include <limits.h>

/* Envelopes keep their sources below this. */
enum { SOURCE_OF_NO_MESSAGE = INT_MAX };

void partition_send_start(struct partitioned *operation);
/* Sends `count` partitions from `first` on, which `unready` no longer counts. */
void partition_send_ready(struct partitioned *operation, int first, int count);
