/* The collectives as a whole, for the other chapters. Each has a file with its checks and its algorithms.
 *
 * A function coll_X builds a schedule (schedule.h) and runs it in the form that its last argument asks for.
 * It returns an explained error. A datatype or an operation that is invalid arrives as NULL, and is an error
 * only where it matters. Arrays of counts are not needed after the call; the request of a nonblocking or
 * persistent form holds references to its communicator, datatypes and operation.
 *
 * A function algorithm_X issues one member's steps, and has waited for all of them when it returns. Its ranks
 * are those of a team (team.h). Every member picks the same algorithm, from the team and from sizes that all
 * know. docs/collectives.md gives the costs.
 *
 * In a reduction, the order of operands depends on the team and the size alone, never on who arrives first,
 * and all members that compute a value compute it alike. So every rank and every run gets the same bits.
 *
 * Call with the global lock held. */
#pragma once

#include "core/coll/allgather.h"
#include "core/coll/allreduce.h"
#include "core/coll/alltoall.h"
#include "core/coll/barrier.h"
#include "core/coll/bcast.h"
#include "core/coll/failure_timeout.h"
#include "core/coll/gather_scatter.h"
#include "core/coll/internal_collectives.h"
#include "core/coll/neighbor.h"
#include "core/coll/reduce.h"
#include "core/coll/reduce_scatter.h"
#include "core/coll/scan.h"
#include "core/progress/request.h"
