/* MPIX_Quit_claim in a rank. The control plane chooses the winner (ft/protocol/claim.h), and spec/claim.md
 * has the rules. */
#pragma once

#include "base/termination.h"
#include "core/comm/comm.h"

/* Call with the global lock held. Each returns an explained error. */
int quit_claim(struct comm *comm);
/* For the calls that finalize, which a winner must not make before it quits. */
int quit_claim_check_finalize(void);
/* Call with the global lock held, when this process has passed the wait in MPI_Finalize. */
void quit_claim_on_finalized(void);

/* For the service thread: this process has won. */
void quit_claim_on_won(void);
/* For the service thread: a termination has this process in its scope, and has not terminated it. */
void quit_claim_on_spared(void);

/* The members of the communicator whose claim this process has won; none if it has not. Any thread may call
 * it. */
const struct process_span *quit_claim_members(size_t *count);
