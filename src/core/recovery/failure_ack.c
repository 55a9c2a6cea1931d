#include "core/recovery/failure_ack.h"

#include "base/memory.h"
#include "core/engine/library_engine.h"
#include "core/progress/progress.h"

static int compare_by_termination_order(const void *a, const void *b)
{
    uint64_t first = (*(struct process *const *)a)->termination_order;
    uint64_t second = (*(struct process *const *)b)->termination_order;
    if (first == second)
        return 0;
    return first < second ? -1 : 1;
}

static int append_failed(const struct group *group, uint64_t latest, struct process **list, int count)
{
    for (int rank = 0; rank < group->size; rank++) {
        struct process *member = group_process(group, rank);
        if (process_state(member) == PROCESS_FAILED && member->termination_order <= latest)
            list[count++] = member;
    }
    return count;
}

/* The members that have failed, up to the termination numbered `latest`. The caller frees the list. */
static int list_failed(const struct comm *comm, uint64_t latest, struct process ***list)
{
    *list = memory_zeroed((size_t)comm->size + (size_t)comm->peers->size, sizeof(struct process *));
    int count = append_failed(comm->group, latest, *list, 0);
    if (comm->inter)
        count = append_failed(comm->peers, latest, *list, count);
    qsort(*list, (size_t)count, sizeof(struct process *), compare_by_termination_order);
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
    /* What was acknowledged before stays so, even if `count` is less. */
    int total = 0;
    while (total < known && (total < count || list[total]->termination_order <= comm->acknowledged))
        total++;
    if (total > 0 && list[total - 1]->termination_order > comm->acknowledged)
        comm->acknowledged = list[total - 1]->termination_order;
    *acknowledged = total;
    free(list);
    return MPI_SUCCESS;
}
