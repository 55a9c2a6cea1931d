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
int group_rank_of_id(const struct group *group, struct process_id id);

/* Borrows the member's record, which lasts as long as the group. It is made at the first call, so ask only
 * for a member that this process talks to. The functions after this one make no record. */
static inline struct process *group_process(const struct group *group, int rank)
{
    return group->members[rank];
}

struct process_id group_member_id(const struct group *group, int rank);
enum process_state group_member_state(const struct group *group, int rank);

static inline bool group_member_is_live(const struct group *group, int rank)
{
    return group_member_state(group, rank) == PROCESS_LIVE;
}

/* The first member from `rank` on that is not live, or the group's size. It does not visit the live ones. */
int group_next_terminated(const struct group *group, int rank);
/* As `host` in a contact; 0 for a member that died before it had an address. */
uint64_t group_member_host(const struct group *group, int rank);
/* How many members from `rank` on are on `*host`, one after another: at least 1. */
int group_host_run(const struct group *group, int rank, uint64_t *host);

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
