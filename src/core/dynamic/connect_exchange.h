/* The last step of every call that joins two groups. Their leaders have exchanged connect messages; each now
 * broadcasts what it got to its group, and every member makes the intercommunicator.
 *
 * A member at which that fails cannot revoke the intercommunicator, since it may not know its id. It revokes
 * its group's *exchange id*, and a leader its nonce too. Whoever has the intercommunicator has it revoked
 * with its own group's exchange id and with the other leader's nonce. Call with the global lock held. */
#pragma once

#include "core/comm/comm.h"
#include "core/dynamic/connect_message.h"

/* What a leader has got from the other. At another member it is zeroed, or has only an error. */
struct connect_exchange {
    int error;          /* explained */
    uint64_t own_nonce; /* 0 if no message was sent */
    struct connect_message *received;
};

/* The exchange id of the next connect_exchange_finish on `comm`. A leader that uses it as its nonce lets its
 * members reach the other group even after it has terminated. */
uint64_t connect_exchange_next_id(const struct comm *comm);

/* Collective over `comm`, whose leader is `root`. It frees the message that was received. */
int connect_exchange_finish(struct connect_exchange exchange, int root, struct comm *comm,
                            struct comm **result);
