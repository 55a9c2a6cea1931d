/* Communicators, as the rest of the library sees them. They are counted by reference: the user's handle holds
 * one, and each pending operation another. Call with the global lock held. */
#pragma once

#include "core/attribute/attribute.h"
#include "core/comm/accessors.h"
#include "core/engine/context.h"
#include "core/error/errhandler.h"
#include "core/group/group.h"
#include "core/info/info.h"

#include <limits.h>

enum { COMM_TAG_LIMIT = INT_MAX }; /* MPI_TAG_UB */

/* State that a chapter keeps with a communicator, made on first use and destroyed with it. */
enum comm_part_kind {
    COMM_PART_BUFFER,
    COMM_PART_PARTITIONED,
    COMM_PART_COLLECTIVE,
    COMM_PART_RECOVERY,
    COMM_PART_TOPOLOGY,
    COMM_PART_CONNECTED_WORLDS,
    COMM_PART_CONNECT_EXCHANGE,
    COMM_PART_CHECKER,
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
    union {
        struct object object;
        struct error_owner errors;
    };
    int rank, size;      /* in the local group */
    struct group *group; /* the local group */
    struct group *peers; /* whom ranks name: the remote group of an intercommunicator, else `group` */
    bool inter;
    uint64_t id;                /* the same in every member; also that of `messages` */
    struct context *messages;   /* point-to-point. Its error is set when the communicator is revoked */
    struct context *collective; /* its id is comm_collective_id(id) */
    uint64_t acknowledged;   /* failures up to this termination_order no longer disturb wildcard receives */
    struct session *session; /* NULL in the world model */
    struct comm_part *parts[COMM_PARTS];
    uint64_t children;                          /* how many constructors have been called on it */
    struct info *hints;                         /* those that were given and are understood; may be NULL */
    struct subgroup_counter *subgroup_counters; /* how many constructors each subgroup has called on it */
    bool internal;                              /* the library made it for itself */
    bool freed;                                 /* the user has given up the handle */
    char *name;                                 /* NULL if it has none */
    struct attributes attributes;
    struct comm *prev, *next; /* in comm_all */
};

static inline uint64_t comm_collective_id(uint64_t id)
{
    return id ^ 1;
}

/* Opened at the first partitioned operation. It is not the collectives' context, since that fails with any
 * member, whereas two survivors may go on with each other. */
static inline uint64_t comm_partitioned_id(uint64_t id)
{
    return id ^ 2;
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

/* The first member, of either group, that has failed after `termination_order`; NULL if none has. */
struct process *comm_failed_member(const struct comm *comm, uint64_t termination_order);

/* Every communicator that is still referenced, oldest first. */
extern struct comm *comm_all;
/* Borrows; NULL if there is none with this id, or the user has freed it. */
struct comm *comm_find_unfreed(uint64_t id);
/* A chapter above this one that follows what happens to communicators. Either function may be NULL. */
struct comm_observer {
    void (*created)(struct comm *comm);
    void (*revoked)(uint64_t id); /* this process may not have the communicator, or not yet */
    struct comm_observer *next;
};

/* The caller keeps the observer in place for good. */
void comm_add_observer(struct comm_observer *observer);
void comm_notify_revoked(uint64_t id);

/* What a window and a file begin with. */
struct comm_owner {
    union {
        struct object object;
        struct error_owner errors;
    };
    struct comm *comm; /* its own duplicate */
};

/* An explained error if the communicator is revoked or a member of either group is known to have terminated.
 */
int comm_check_whole(const struct comm *comm);
/* Explained errors if it is revoked; of the other kind; predefined or freed already. */
int comm_check_usable(const struct comm *comm);
int comm_check_intra(const struct comm *comm);
int comm_check_inter(const struct comm *comm);
int comm_check_freeable(const struct comm *comm);

/* The id of the next communicator made from `parent`. Every member calls it once for each constructor;
 * those that will share the child give the same distinction, such as a color. */
uint64_t comm_next_id(struct comm *parent, uint64_t distinction);

/* The same for a constructor that only some processes call. They all pass the same `subgroup_key`, a digest
 * of their group and tag, and each counts the calls with that key. `parent` may be NULL. */
uint64_t comm_next_id_among(struct comm *parent, uint64_t subgroup_key);

/* Runs the delete callbacks, calls each part's `freed` and drops the user's reference: MPI_Comm_free. */
int comm_free(struct comm *comm);
/* The same without callbacks, for a communicator whose session or process is finalizing. */
void comm_abandon(struct comm *comm);
