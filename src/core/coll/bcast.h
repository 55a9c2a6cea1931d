/* MPI_Bcast and its algorithms. coll.h has the rules of all collectives. */
#pragma once

#include "core/coll/blocking_or_request.h"
#include "core/comm/comm.h"
#include "core/datatype/datatype.h"

struct buffer;
struct schedule;
struct team;

int coll_bcast(void *buffer, MPI_Count count, struct datatype *datatype, int root, struct comm *comm,
               const struct coll_form *form);

void algorithm_bcast(struct schedule *schedule, const struct team *team, struct buffer buffer, int root);
