/* Drives a communicator's agreement machine (ft/agreement.h) over the engine's notices. The machine outlives
 * the communicator, until every member has all the decisions. Call from inside the gate. */
#pragma once

#include "core/comm/comm.h"
#include "ft/agreement.h"

/* One round. The caller owns it, and keeps it until it is decided. Members are numbered by their places in
 * COLL_BOTH_GROUPS. */
struct motion {
    struct comm *comm;
    uint64_t flags;
    void (*decided)(struct motion *motion, const struct agreement_value *decision, uint32_t round);
    struct motion *prev, *next;
};

/* Rounds are held in the order of these calls. The decision may come before it returns. */
void assembly_propose(struct motion *motion);
/* A member for whom the motion waits in vain, because it is in MPI_Finalize; or NULL. */
struct process *assembly_find_absentee(const struct motion *motion);
/* Takes back a motion that will never be decided. */
void assembly_withdraw(struct motion *motion);
