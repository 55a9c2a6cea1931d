#include "core/recovery/failure_ack.h"

#include "base/memory.h"
#include "core/engine/library_engine.h"
#include "core/progress/progress.h"

struct failure {
    uint64_t termination_order;
    struct process_id process;
};

struct failure_list {
    struct failure *failures;
    int count, capacity;
};

static int compare_by_termination_order(const void *a, const void *b)
{
    uint64_t first = ((const struct failure *)a)->termination_order;
    uint64_t second = ((const struct failure *)b)->termination_order;
    if (first == second)
        return 0;
    return first < second ? -1 : 1;
}

static void append_failed(const struct group *group, uint64_t latest, struct failure_list *list)
{
    for (int rank = group_next_terminated(group, 0); rank < group->size;
         rank = group_next_terminated(group, rank + 1)) {
        struct process_end end = group_member_end(group, rank);
        if (termination_state(end.cause) != PROCESS_FAILED || end.order > latest)
            continue;
        if (list->count == list->capacity) {
            list->capacity = 2 * list->capacity + 1;
            list->failures = memory_resize(list->failures, (size_t)list->capacity, sizeof *list->failures);
        }
        list->failures[list->count++] =
            (struct failure){.termination_order = end.order, .process = group_member_id(group, rank)};
    }
}

/* The members that have failed, up to the termination numbered `latest`. The caller frees the failures. */
static struct failure_list list_failed(const struct comm *comm, uint64_t latest)
{
    struct failure_list list = {0};
    progress_check_events(library_progress);
    append_failed(comm->group, latest, &list);
    if (comm->inter)
        append_failed(comm->peers, latest, &list);
    if (list.count > 0)
        qsort(list.failures, (size_t)list.count, sizeof *list.failures, compare_by_termination_order);
    return list;
}

int recovery_get_failed(struct comm *comm, bool only_acknowledged, struct group **failed)
{
    struct failure_list list = list_failed(comm, only_acknowledged ? comm->acknowledged : UINT64_MAX);
    struct member_list members = {0};
    for (int i = 0; i < list.count; i++)
        member_list_append(&members, list.failures[i].process);
    *failed = group_from_list(comm->group, &members);
    free(list.failures);
    return MPI_SUCCESS;
}

int recovery_acknowledge(struct comm *comm, int count, int *acknowledged)
{
    struct failure_list list = list_failed(comm, UINT64_MAX);
    /* What was acknowledged before stays so, even if `count` is less. */
    int total = 0;
    while (total < list.count &&
           (total < count || list.failures[total].termination_order <= comm->acknowledged))
        total++;
    if (total > 0 && list.failures[total - 1].termination_order > comm->acknowledged)
        comm->acknowledged = list.failures[total - 1].termination_order;
    *acknowledged = total;
    free(list.failures);
    return MPI_SUCCESS;
}
