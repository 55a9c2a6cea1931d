/* Brings the newest whole checkpoint of the folder into the stores. Call with the global lock held. */
#pragma once

#include "core/comm/comm.h"

/* Collective. Every rank's store then has its part of `*id`, unless that is NO_CHECKPOINT. Rank 0 names each
 * newer checkpoint that is partial or damaged. Returns an explained error. */
int folder_load(struct comm *comm, uint64_t *id);
