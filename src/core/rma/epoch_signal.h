/* How a member learns of another's MPI_Win_post and MPI_Win_complete. Each call advances a count at the
 * receiver: by a store if the window has a segment, else by a packet. Call with the global lock held. */
#pragma once

#include "core/rma/member.h"

#include <stddef.h>

/* How many bytes of a segment the counts take. They follow the locks. */
size_t signal_segment_bytes(int ranks);

void signal_send(struct window_member *to, enum epoch_signal signal);
/* Whether one has come that is not matched yet. */
bool signal_has_arrived(const struct window_member *from, enum epoch_signal signal);

/* A store wakes nobody. Between these two calls, each signal to this process brings a packet too. */
void signal_begin_sleeping(struct window *window);
void signal_end_sleeping(struct window *window);
