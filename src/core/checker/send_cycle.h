/* Finds processes that each wait for the next to receive a message (CHECK-5), as two do that both call
 * MPI_Send before MPI_Recv. It needs no launcher.
 *
 * A process whose send has stalled sends a probe after the message. The destination passes the probe on if
 * the message is unmatched and it is itself blocked in a send. A probe that comes back has gone round a
 * cycle. Call with the global lock held. */
#pragma once

#include "core/engine/transfer.h"

void send_cycle_register_handler(void);

/* For an unmatched send on which a wait has stalled. */
void send_cycle_on_stall(const struct transfer *send);
