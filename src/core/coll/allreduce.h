/* MPI_Allreduce and its algorithms. coll.h has the rules of all collectives. */
#pragma once

#include "core/coll/blocking_or_request.h"
#include "core/comm/comm.h"
#include "core/datatype/datatype.h"

struct buffer;
struct op;
struct schedule;
struct team;

int coll_allreduce(const void *sendbuf, void *recvbuf, MPI_Count count, struct datatype *datatype,
                   struct op *op, struct comm *comm, const struct coll_form *form);

/* `out` has the count and datatype of `in`, and may be the same memory. */
void algorithm_allreduce(struct schedule *schedule, const struct team *team, struct buffer in, void *out);
