/* MPIX_Checkpoint_save. spec/checkpoint.md has the commit rule. Call with the global lock held. */
#pragma once

#include "core/comm/comm.h"

/* Returns an explained error. */
int checkpoint_save(struct comm *comm);
/* The program has been given this checkpoint, or none, so a save of the same contents shows no progress. */
void checkpoint_save_note_restored(uint64_t id);
