/* The AND/OR graph of who waits for whom, which the ranks' blocked reports make up, and its reduction. Every
 * rank starts as stuck, and each that could be released by one that is not is struck off. What remains is
 * deadlocked, if the reports all held at one moment. spec/deadlock.md has the argument. */
#pragma once

#include "launcher/policy/job.h"

/* Sets `deadlock.is_stuck` of every rank, and returns for how many it is true. Only the reports of ranks that
 * are at least in the state `least` count: any other rank may do anything. */
uint64_t wait_graph_reduce(struct job *job, enum blocked_state least);

/* After a reduction: a stuck rank that this stuck rank waits for, or NULL if its report names none. */
const struct rank *wait_graph_awaited(const struct job *job, const struct rank *rank);
