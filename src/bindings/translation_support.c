#include "bindings/translation_support.h"

#include "core/coll/neighbor.h"
#include "core/error/errhandler.h"
#include "core/p2p/buffered_send.h"
#include "core/runtime/error_detail.h"
#include "core/runtime/global_lock.h"
#include "core/topology/topology.h"

/* A communicator's groups, rank and topology never change, so they are read without the lock. */

int MPIX_Private_count_peers(MPI_Comm comm)
{
    const struct comm *object = object_from_handle(comm, OBJECT_COMM);
    return object ? object->peers->size : 0;
}

static const struct neighbors *neighbors_of(MPI_Comm comm)
{
    static const struct neighbors none;
    const struct comm *object = object_from_handle(comm, OBJECT_COMM);
    const struct neighbors *neighbors = object ? topology_neighbors(object) : NULL;
    return neighbors ? neighbors : &none;
}

int MPIX_Private_count_sources(MPI_Comm comm)
{
    return neighbors_of(comm)->indegree;
}

int MPIX_Private_count_destinations(MPI_Comm comm)
{
    return neighbors_of(comm)->outdegree;
}

bool MPIX_Private_is_root(MPI_Comm comm, int root)
{
    const struct comm *object = object_from_handle(comm, OBJECT_COMM);
    return object && object->rank == root;
}

int MPIX_Private_raise(const char *function, int code, const char *explanation)
{
    global_lock_acquire_from_any_thread(function);
    code = errhandler_raise(NULL, function, error_detail(code, "%s", explanation));
    global_lock_release();
    return code;
}

void MPIX_Private_set_bsend_overhead(int bytes)
{
    buffered_overhead = bytes;
}
