/* MPI_Reduce_scatter and MPI_Reduce_scatter_block, and their algorithms. coll.h has the rules of all
 * collectives. */
#pragma once

#include "core/coll/blocking_or_request.h"
#include "core/comm/comm.h"
#include "core/datatype/datatype.h"
#include "core/runtime/count_array.h"

struct buffer;
struct op;
struct schedule;
struct team;

int coll_reduce_scatter(const void *sendbuf, void *recvbuf, struct counts recvcounts,
                        struct datatype *datatype, struct op *op, struct comm *comm,
                        const struct coll_form *form);
int coll_reduce_scatter_block(const void *sendbuf, void *recvbuf, MPI_Count recvcount,
                              struct datatype *datatype, struct op *op, struct comm *comm,
                              const struct coll_form *form);

/* Rank r gets the elements [bounds[r], bounds[r + 1]). */
void algorithm_reduce_scatter(struct schedule *schedule, const struct team *team, struct buffer in, void *out,
                              const MPI_Count *bounds);
