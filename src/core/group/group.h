/* Groups: ordered sets of processes, immutable and counted by reference. Call from inside the gate. */
#pragma once

#include "core/engine/process.h"
#include "core/runtime/object.h"

struct group {
    struct object object;
    int size;
    int rank; /* of this process, or MPI_UNDEFINED */
    struct process **members;
};

/* Copies the array and takes a reference to each process. */
struct group *group_create(int size, struct process *const *members);
struct group *group_retain(struct group *group);
void group_release(struct group *group);
/* MPI_UNDEFINED if it is no member. */
int group_rank_of(const struct group *group, const struct process *process);
