/* MPI_Reduce and its algorithms. coll.h has the rules of all collectives. */
#pragma once

#include "core/coll/blocking_or_request.h"
#include "core/comm/comm.h"
#include "core/datatype/datatype.h"

struct buffer;
struct op;
struct schedule;
struct team;

int coll_reduce(const void *sendbuf, void *recvbuf, MPI_Count count, struct datatype *datatype, struct op *op,
                int root, struct comm *comm, const struct coll_form *form);

/* `out` has the count and datatype of `in`, and may be the same memory. */
void algorithm_reduce(struct schedule *schedule, const struct team *team, struct buffer in, void *out,
                      int root);
/* On an intercommunicator: gives rank 0 of each group the other group's result. */
void reduce_swap_between_groups(struct schedule *schedule, struct buffer in, struct buffer out);
