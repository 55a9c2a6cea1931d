/* Finds out that a peer waits in MPI_Finalize, so that a wait for it can be called hopeless. Only a stalled
 * wait asks, so a job that ends well pays nothing. Call with the global lock held. */
#pragma once

#include "core/engine/process.h"

/* For diagnosing a stalled wait. True if the process is in MPI_Finalize and all that it sent before has
 * arrived. Otherwise asks it to answer when it gets there, which wakes the waiter. */
bool process_is_finalizing(struct process *process);
/* The explained error of a wait that is hopeless because this process is finalizing. */
int process_explain_finalizing(const struct process *process);

/* The rest is for the engine. */

/* Each peer has one. A peer in MPI_Finalize may still match a send with a receive that it had posted, so an
 * answer holds only for the sends that came before the query: their CTS or FIN would have come before the
 * answer. To notify_receiver whether there is a later send, the query carries their count and the answer
 * repeats it. */
struct finalize_query {
    /* Asking the peer. */
    uint64_t awaiting_sends; /* how many sends have ever waited for its CTS or FIN */
    uint64_t answered_sends; /* that count, as its latest answer repeats it */
    int loss_error;          /* from that answer */
    bool awaits_answer, has_answer;
    /* Answering the peer. */
    bool is_asked;
    uint64_t asked_sends;
};

struct frame;
void finalize_query_on_query(struct peer *peer, const struct frame *frame);
void finalize_query_on_answer(struct peer *peer, const struct frame *frame);
/* Answers the peer's query, if there is one and the time has come. */
void finalize_query_answer(struct peer *peer);
