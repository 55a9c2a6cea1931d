/* Finds the ranks that can never go on (spec/deadlock.md). It keeps the reports of the ranks that are
 * blocked. When they show a deadlock, it asks each whether its report still holds, and believes only those
 * that say so. */
#pragma once

#include "launcher/policy/job.h"

void deadlock_on_blocked(struct job *job, struct rank *rank, const char *payload, size_t bytes);
void deadlock_on_unblocked(struct job *job, struct rank *rank);
void deadlock_on_still_blocked(struct job *job, struct rank *rank, int round);
/* The rank that has exited may have been the last that could release others. */
void deadlock_on_exit(struct job *job);
void deadlock_on_timer(struct job *job);
