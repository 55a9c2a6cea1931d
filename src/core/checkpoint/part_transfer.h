/* Sends parts from the slots of one store straight into those of another. Call with the global lock held. */
#pragma once

#include "core/checkpoint/store.h"
#include "core/comm/comm.h"

struct part_transfer {
    int part; /* whose it is */
    int sender, receiver;
    uint64_t bytes;
    struct slot *slot; /* for part_transfer_run */
};

/* Those in which this rank takes part. Between two ranks, both list them in the same order. */
struct part_transfers {
    bool exist;                 /* some rank has one. It is the same in every rank */
    struct part_transfer *list; /* the caller frees it */
    size_t count;
};

void part_transfers_add(struct part_transfers *transfers, struct part_transfer transfer);
/* Collective. Fills in `bytes` at each receiver. The result need not be the same in every rank. */
int part_transfer_send_sizes(struct comm *comm, struct part_transfers *transfers);

/* Collective. Moves parts of checkpoint `id`. No slot that holds `spared_id` is overwritten. `error` is one
 * that the caller has met, as for shared_error. Success shows that no rank had one, and that every part has
 * arrived and is sealed. */
int part_transfer_run(struct comm *comm, struct part_transfers *transfers, uint64_t id, uint64_t spared_id,
                      int error);
