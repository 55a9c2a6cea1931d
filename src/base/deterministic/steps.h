/* The steps of a deterministic run, which are the MPI calls of all its ranks, and the digest of all that has
 * happened. A recorded schedule has the digests at some steps, by which a replay knows that it diverges. Call
 * with the turn (turn.h). */
#pragma once

#include "base/deterministic/shared_state.h"

/* Returns the step's number, from 1. */
uint64_t steps_note_call(const char *name);
/* This rank has taken a frame. Its bytes do not count, since they may hold padding and addresses. */
void steps_note_frame(const struct scheduled_process *sender, size_t bytes);
void steps_note_output(const char *bytes, size_t count);

/* Tells the user once. `how` follows "the replay diverges from the recorded run ". */
void steps_report_divergence(const char *how);
/* The sum of the ranks' histories. */
uint64_t steps_history(void);
