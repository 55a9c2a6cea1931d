/* MPI_Allgather and MPI_Allgatherv, and their algorithms. coll.h has the rules of all collectives. */
#pragma once

#include "core/coll/blocking_or_request.h"
#include "core/comm/comm.h"
#include "core/datatype/datatype.h"
#include "core/runtime/count_array.h"

struct blocks_view;
struct buffer;
struct schedule;
struct team;

int coll_allgather(const void *sendbuf, MPI_Count sendcount, struct datatype *sendtype, void *recvbuf,
                   MPI_Count recvcount, struct datatype *recvtype, struct comm *comm,
                   const struct coll_form *form);
int coll_allgatherv(const void *sendbuf, MPI_Count sendcount, struct datatype *sendtype, void *recvbuf,
                    struct counts recvcounts, struct counts displs, struct datatype *recvtype,
                    struct comm *comm, const struct coll_form *form);

/* `mine` may be the member's own block of `all`. */
void algorithm_allgather(struct schedule *schedule, const struct team *team, struct buffer mine,
                         const struct blocks_view *all);
