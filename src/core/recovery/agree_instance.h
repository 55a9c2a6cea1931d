/* Drives a communicator's agreement machine (ft/protocol/agreement.h) over active messages. The machine
 * outlives the communicator, until every member has all the decisions. Call with the global lock held. */
#pragma once

#include "core/comm/comm.h"
#include "core/progress/wait_description.h"
#include "ft/protocol/agreement.h"

/* One round. The caller owns it, and keeps it until it is decided. Members are numbered as the participants
 * of COLL_BOTH_GROUPS. */
struct agree_round {
    struct comm *comm;
    uint64_t flags;
    void (*decided)(struct agree_round *round, const struct agreement_value *decision, uint32_t round_number);
    struct agree_round *prev, *next;
};

/* Rounds are held in the order of these calls. The decision may come before it returns. */
void agree_instance_propose(struct agree_round *round);
/* A member for whom the round waits in vain, because it is in MPI_Finalize; or NULL. */
struct process *agree_instance_find_nonparticipant(const struct agree_round *round);
/* Adds the members for which the round waits now, below one WAIT_ALL_OF. */
void agree_instance_describe(const struct agree_round *round, struct wait_description *description);
/* Takes back a round that will never be decided. */
void agree_instance_withdraw(struct agree_round *round);

/* For the active messages of agreements. */
void agree_instance_register_handlers(void);
