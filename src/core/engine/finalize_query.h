/* Finds out that a peer waits in MPI_Finalize, so that a wait for it can be called hopeless. Call with the
 * global lock held. */
#pragma once

#include "core/engine/peer.h"

void finalize_query_hear_query(struct peer *peer, const struct frame *frame);
void finalize_query_hear_answer(struct peer *peer, const struct frame *frame, const void *payload,
                                size_t bytes);
/* Answers the peer's query, if there is one and the time has come. */
void finalize_query_answer(struct peer *peer);
