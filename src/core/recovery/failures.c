/* The local part of recovery: revocation, and what is known and acknowledged of failures. */
#include "base/memory.h"
#include "core/engine/library_engine.h"
#include "core/progress/progress.h"
#include "core/progress/wait.h"
#include "core/recovery/recovery.h"
#include "core/recovery/revocation.h"

void recovery_hear_revoke(uint64_t id)
{
    revocation_apply(id);
}

int recovery_revoke(struct comm *comm)
{
    progress_check_events(library_progress);
    revocation_announce(comm->id);
    return MPI_SUCCESS;
}

int recovery_is_revoked(struct comm *comm, int *flag)
{
    progress_poll(library_progress);
    *flag = comm->messages->error != MPI_SUCCESS;
    if (!*flag)
        wait_yield_after_test(library_progress);
    return MPI_SUCCESS;
}

static int compare_by_end(const void *a, const void *b)
{
    uint64_t first = (*(struct process *const *)a)->ended_order,
             second = (*(struct process *const *)b)->ended_order;
    return first < second ? -1 : first > second;
}

/* The caller frees the list. */
static int list_failed(const struct comm *comm, uint64_t latest, struct process ***list)
{
    int count = 0;
    *list = memory_zeroed((size_t)comm->size + (size_t)comm->peers->size, sizeof(struct process *));
    for (int side = 0; side <= comm->inter; side++) {
        const struct group *group = side ? comm->peers : comm->group;
        for (int rank = 0; rank < group->size; rank++)
            if (process_state(group->members[rank]) == PROCESS_FAILED &&
                group->members[rank]->ended_order <= latest)
                (*list)[count++] = group->members[rank];
    }
    qsort(*list, (size_t)count, sizeof(struct process *), compare_by_end);
    return count;
}

int recovery_get_failed(struct comm *comm, bool only_acknowledged, struct group **failed)
{
    struct process **list;
    progress_check_events(library_progress);
    int count = list_failed(comm, only_acknowledged ? comm->acknowledged : UINT64_MAX, &list);
    *failed = group_derive(comm->group, count, list);
    free(list);
    return MPI_SUCCESS;
}

int recovery_acknowledge(struct comm *comm, int count, int *acknowledged)
{
    struct process **list;
    progress_check_events(library_progress);
    int known = list_failed(comm, UINT64_MAX, &list);
    for (*acknowledged = 0; *acknowledged < known; ++*acknowledged) {
        uint64_t order = list[*acknowledged]->ended_order;
        if (order > comm->acknowledged && *acknowledged >= count)
            break;
        comm->acknowledged = order > comm->acknowledged ? order : comm->acknowledged;
    }
    free(list);
    return MPI_SUCCESS;
}
