/* MPI_Scan and MPI_Exscan, and their algorithm. coll.h has the rules of all collectives. */
#pragma once

#include "core/coll/blocking_or_request.h"
#include "core/comm/comm.h"
#include "core/datatype/datatype.h"

struct buffer;
struct op;
struct schedule;
struct team;

int coll_scan(const void *sendbuf, void *recvbuf, MPI_Count count, struct datatype *datatype, struct op *op,
              struct comm *comm, const struct coll_form *form);
int coll_exscan(const void *sendbuf, void *recvbuf, MPI_Count count, struct datatype *datatype, struct op *op,
                struct comm *comm, const struct coll_form *form);

/* `out` has the count and datatype of `in`, and may be the same memory. */
void algorithm_scan(struct schedule *schedule, const struct team *team, struct buffer in, void *out,
                    bool inclusive);
