/* Communicators, as the rest of the library sees them. They are counted by reference: the user's handle holds
 * one, and each pending operation another. Call from inside the gate. */
#pragma once

#include "core/engine/context.h"
#include "core/group/group.h"

/* State that a chapter keeps with a communicator, made on first use and destroyed with it. */
enum comm_part_kind {
    COMM_PART_BUFFER,
    COMM_PART_PARTITIONED,
    COMM_PART_COLLECTIVE,
    COMM_PART_RECOVERY,
    COMM_PART_TOPOLOGY,
    COMM_PARTS
};
struct comm_part {
    void (*destroy)(struct comm_part *part);
    /* Optional: the part of a duplicate. */
    struct comm_part *(*duplicate)(const struct comm_part *part);
    /* Optional: called by MPI_Comm_free, which may come long before destroy. */
    void (*freed)(struct comm_part *part);
};

struct comm {
    struct object object;
    int rank, size;      /* in the local group */
    struct group *group; /* the local group */
    struct group
        *peers; /* whom ranks name: the remote group of an intercommunicator, else the same as group */
    bool inter;
    uint64_t id;                /* the same in every member; also that of `messages` */
    struct context *messages;   /* point-to-point. Its error is set when the communicator is revoked */
    struct context *collective; /* named comm_collective_id(id) */
    uint64_t acknowledged;      /* failures up to this ended_order no longer disturb wildcard receives */
    struct session *session;    /* NULL in the world model */
    struct comm_part *parts[COMM_PARTS];
};

static inline uint64_t comm_collective_id(uint64_t id)
{
    return id ^ 1;
}

/* Local. Takes its own references to the groups; `remote` is NULL for an intracommunicator. Inherits the
 * error handler and session of `parent`, which may be NULL. */
struct comm *comm_create(uint64_t id, struct group *local, struct group *remote, const struct comm *parent);

static inline struct comm *comm_retain(struct comm *comm)
{
    comm->object.references++;
    return comm;
}
void comm_release(struct comm *comm);

/* The first member, of either group, that has failed after `ended_order`; NULL if none has. */
struct process *comm_failed_member(const struct comm *comm, uint64_t ended_order);
