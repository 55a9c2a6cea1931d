/* The vote in MPI_Init, by which the ranks of a world agree on a network before they have addresses. */
#pragma once

#include "launcher/policy/job.h"

/* `vote` is a struct link_vote, not aligned. It is NULL for a rank that abstains: one that is gone, or has
 * given its address without voting. Only a rank's first call counts. */
void vote_add(struct job *job, const struct rank *rank, const char *vote);

/* Forgets the ballots and the result. */
void vote_reopen(struct world *world);
