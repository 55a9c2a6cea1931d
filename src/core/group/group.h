/* Groups: ordered sets of processes, immutable and counted by reference. Call with the global lock held. */
#pragma once

#include "core/engine/process.h"
#include "core/runtime/object.h"

struct group {
    struct object object;
    int size;
    int rank; /* of this process, or MPI_UNDEFINED */
    struct process **members;
    struct session *session; /* from which the group derives, or NULL. Whoever makes the group sets it */
    int *by_address;         /* the ranks, sorted by their members' addresses; made on first use */
};

/* Copies the array and takes a reference to each process. With no members it is MPI_GROUP_EMPTY. */
struct group *group_create(int size, struct process *const *members);
/* The same, in the session of `origin`. */
struct group *group_derive(const struct group *origin, int size, struct process *const *members);
/* Ranks 0 to size - 1 of that world. */
struct group *group_create_world(uint64_t world, int size);
struct group *group_retain(struct group *group);
void group_release(struct group *group);
/* MPI_UNDEFINED if it is no member. Takes at most logarithmic time. */
int group_rank_of(const struct group *group, const struct process *process);
/* A digest of the members and their order, the same in every process. */
uint64_t group_digest(const struct group *group);
/* The first member that has failed after `termination_order`; NULL if none has. */
struct process *group_failed_member(const struct group *group, uint64_t termination_order);
/* An explained error if a member is known to have failed or left. */
int group_check_whole(const struct group *group);
/* The first member that is not in `whole`; NULL if all are. */
struct process *group_find_outsider(const struct group *group, const struct group *whole);

int group_get_size(struct group *group, int *size);
int group_get_rank(struct group *group, int *rank);
int group_translate_ranks(struct group *from, int count, const int *ranks, struct group *to, int *translated);
int group_compare(struct group *first, struct group *second, int *result);
int group_free(struct group *group);

/* Makes MPI_GROUP_EMPTY. */
void group_predefine_empty(void);
