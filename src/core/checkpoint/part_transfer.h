/* Sends parts from the slots of one store straight into those of another. Call with the global lock held. */
#pragma once

#include "core/checkpoint/store.h"
#include "core/comm/comm.h"

/* What is to become of one rank's part. */
struct part_transfer {
    int sender, receiver;
    uint64_t bytes; /* 0 if it stays where it is */
};

/* Collective, with the same `transfers` in every rank: one for each rank's part of checkpoint `id`. No slot
 * that holds `spared_id` is overwritten. `error` is one that the caller has met, as for shared_error. Success
 * shows that no rank had one, and that every part has arrived and is sealed. */
int part_transfer_run(struct comm *comm, const struct part_transfer *transfers, uint64_t id,
                      uint64_t spared_id, int error);
