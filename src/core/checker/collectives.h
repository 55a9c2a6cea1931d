/* The checks of collective calls (CHECK-2, CHECK-3). Call with the global lock held.
 *
 * On an intracommunicator each member compares its call with that of the rank below it, round a ring. Where
 * the data differ from pair to pair, as in MPI_Alltoallv, each pair that exchanges data compares them too. On
 * an intercommunicator each member compares its call with that of every remote member. */
#pragma once

#include "base/mpi_function_list.h"
#include "core/coll/neighbor.h"
#include "core/op/op.h"

/* Who sends data to whom. */
enum data_flow {
    FLOW_NONE,
    FLOW_TO_ROOT,
    FLOW_FROM_ROOT,
    FLOW_ALLGATHER, /* each member has the same data for all, as also in a reduction */
    FLOW_ALLTOALL,
    FLOW_REDUCE_SCATTER,
    FLOW_NEIGHBORS,
};

/* The arguments that describe a send or a receive buffer, as the user passed them. They may be invalid. */
struct buffer_arguments {
    bool is_in_place;
    bool is_varied; /* it has `counts` in place of `count` */
    MPI_Count count;
    struct counts counts;
    const struct datatype *datatype;
    const MPI_Datatype *datatypes; /* in place of `datatype` */
};

struct collective_call {
    enum call function; /* the same for the large-count form */
    enum data_flow flow;
    bool is_blocking;
    int root; /* of the two flows that have one */
    struct comm *comm;
    const struct op *op;
    const struct neighbors *neighbors;
    struct buffer_arguments send, receive;
};

/* Call before the collective itself, which is left to report invalid arguments. */
void checker_collective(const struct collective_call *call);
