/* How two members of a communicator compare their calls of one collective: one sends a summary of its call,
 * and the other compares that with what its own call implies. Call with the global lock held. */
#pragma once

#include "core/comm/comm.h"

enum { SUMMARY_NO_ROOT = INT_MIN, SUMMARY_NO_OP = -1, SUMMARY_NO_DATA = -1 };

struct data_summary {
    MPI_Count bytes; /* SUMMARY_NO_DATA matches all data */
    uint64_t type_digest;
};

struct call_summary {
    int16_t function; /* enum call */
    int16_t op;       /* enum op_code; SUMMARY_NO_OP matches every operation */
    int32_t root;
    struct data_summary data;
    uint64_t block_sizes; /* a hash of an array of counts that all members must pass alike, or 0 */
};

/* The summaries that one call sends and expects. The caller fills in the first three fields. */
struct call_exchange {
    struct comm *comm;
    unsigned number; /* of the collective on its communicator, from 1 */
    bool is_blocking;
    struct summary_transfer *transfers; /* of a blocking call, oldest first */
};

/* Peers are ranks of comm->peers. Between two members, summaries pair up in the order of these calls. */
void call_exchange_send(struct call_exchange *exchange, int peer, const struct call_summary *summary);
void call_exchange_expect(struct call_exchange *exchange, int peer, const struct call_summary *expected);
/* A blocking call waits here for its comparisons. Those of another are made when the summaries arrive. */
void call_exchange_finish(struct call_exchange *exchange);

/* Compares what a member sends to itself with what it receives from itself. */
void call_exchange_compare_own(const struct call_exchange *exchange, const struct call_summary *summary,
                               struct data_summary sent, struct data_summary received);

/* For MPI_Finalize: waits for the comparisons that are still open. */
void call_exchange_finish_all(void);
