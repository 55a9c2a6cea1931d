/* Groups: ordered sets of processes, immutable and counted by reference. A group keeps ranges of ranks, and
 * no record of a member of this world. Call with the global lock held; only group_member_id needs none. */
#pragma once

#include "base/compiler.h"
#include "core/engine/process.h"
#include "core/group/member_list.h"
#include "core/runtime/object.h"

struct cached_member {
    int rank; /* -1 for none */
    struct process *process;
};

struct group {
    struct object object;
    int size;
    int rank;                /* of this process, or MPI_UNDEFINED */
    struct session *session; /* from which the group derives, or NULL. Whoever makes the group sets it */
    struct member_list members;
    int cache_mask;
    struct cached_member cache[]; /* by the low bits of the rank, so a message needs no search */
};

/* Takes the list over, and leaves it empty. The group is in the session of `origin`, which may be NULL. With
 * no members it is MPI_GROUP_EMPTY. */
struct group *group_from_list(const struct group *origin, struct member_list *members);
/* For members that have a record. */
struct group *group_create(int size, struct process *const *members);
/* Ranks 0 to size - 1 of that world. */
struct group *group_create_world(uint64_t world, int size);
/* Of two groups with no member in common. */
struct group *group_concatenate(const struct group *origin, const struct group *first,
                                const struct group *second);
struct group *group_retain(struct group *group);
void group_release(struct group *group);

/* MPI_UNDEFINED if it is no member. */
int group_rank_of(const struct group *group, const struct process *process);
int group_rank_of_id(const struct group *group, struct process_id id);

/* For group_process alone. */
struct process *group_cache_process(const struct group *group, int rank);

/* Borrows the member's record, which lasts as long as the group. It is made at the first call, so ask only
 * for a member that this process talks to. The functions from here to group_digest make no record. */
static inline struct process *group_process(const struct group *group, int rank)
{
    const struct cached_member *cached = &group->cache[rank & group->cache_mask];
    return likely(cached->rank == rank) ? cached->process : group_cache_process(group, rank);
}

struct process_id group_member_id(const struct group *group, int rank);
struct process_end group_member_end(const struct group *group, int rank);
enum process_state group_member_state(const struct group *group, int rank);

static inline bool group_member_is_live(const struct group *group, int rank)
{
    return group_member_state(group, rank) == PROCESS_LIVE;
}

/* The first member from `rank` on that is not live, or the group's size. It does not visit the live ones. */
int group_next_terminated(const struct group *group, int rank);
/* The same for a member of another world than this process's. */
int group_next_of_other_world(const struct group *group, int rank);

/* Reads `bytes` bytes at `offset` of the member's struct contact, other than its id and key. Returns how many
 * members from `rank` on have the same there, one after another. For a field that is equal on each host, it
 * takes one step for each host. A member that died before it had an address has zeros. */
int group_contact_run(const struct group *group, int rank, size_t offset, size_t bytes, void *field);
/* The same for that one member. */
void group_contact_field(const struct group *group, int rank, size_t offset, size_t bytes, void *field);

static inline int group_host_run(const struct group *group, int rank, uint64_t *host)
{
    return group_contact_run(group, rank, offsetof(struct contact, host), sizeof *host, host);
}

static inline uint64_t group_member_host(const struct group *group, int rank)
{
    uint64_t host;
    group_contact_field(group, rank, offsetof(struct contact, host), sizeof host, &host);
    return host;
}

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
