/* MPI_Gather and MPI_Scatter, which mirror each other, with their v variants and their algorithms. coll.h has
 * the rules of all collectives. */
#pragma once

#include "core/coll/blocking_or_request.h"
#include "core/comm/comm.h"
#include "core/datatype/datatype.h"
#include "core/runtime/count_array.h"

struct blocks_view;
struct buffer;
struct schedule;
struct team;

int coll_gather(const void *sendbuf, MPI_Count sendcount, struct datatype *sendtype, void *recvbuf,
                MPI_Count recvcount, struct datatype *recvtype, int root, struct comm *comm,
                const struct coll_form *form);
int coll_gatherv(const void *sendbuf, MPI_Count sendcount, struct datatype *sendtype, void *recvbuf,
                 struct counts recvcounts, struct counts displs, struct datatype *recvtype, int root,
                 struct comm *comm, const struct coll_form *form);
int coll_scatter(const void *sendbuf, MPI_Count sendcount, struct datatype *sendtype, void *recvbuf,
                 MPI_Count recvcount, struct datatype *recvtype, int root, struct comm *comm,
                 const struct coll_form *form);
int coll_scatterv(const void *sendbuf, struct counts sendcounts, struct counts displs,
                  struct datatype *sendtype, void *recvbuf, MPI_Count recvcount, struct datatype *recvtype,
                  int root, struct comm *comm, const struct coll_form *form);

/* For blocks of one size. `all` counts at the root only, where `mine` may be its own block. */
void algorithm_gather(struct schedule *schedule, const struct team *team, struct buffer mine,
                      const struct blocks_view *all, int root);
void algorithm_scatter(struct schedule *schedule, const struct team *team, const struct blocks_view *all,
                       struct buffer mine, int root);
