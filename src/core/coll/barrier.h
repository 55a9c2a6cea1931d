/* MPI_Barrier and its algorithms. coll.h has the rules of all collectives. */
#pragma once

#include "core/coll/blocking_or_request.h"
#include "core/coll/participants.h"
#include "core/comm/comm.h"

struct schedule;
struct team;

int coll_scope_barrier(struct comm *comm, enum coll_scope scope, const struct coll_form *form);
int coll_barrier(struct comm *comm, const struct coll_form *form);

void algorithm_barrier(struct schedule *schedule, const struct team *team);
