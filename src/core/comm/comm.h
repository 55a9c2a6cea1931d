/* Communicators, as the rest of the library sees them. They are counted by reference: the user's handle holds
 * one, and each pending operation another. Call with the global lock held. */
#pragma once

#include "core/attribute/attribute.h"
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
    COMM_PART_LINKS,
    COMM_PART_MEETING,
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
    struct context *collective; /* named comm_collective_id(id) */
    uint64_t acknowledged;      /* failures up to this ended_order no longer disturb wildcard receives */
    struct session *session;    /* NULL in the world model */
    struct comm_part *parts[COMM_PARTS];
    uint64_t children;     /* how many constructors have been called on it */
    struct info *hints;    /* those that were given and are understood; may be NULL */
    struct tally *tallies; /* how many constructors each subgroup has called on it */
    bool internal;         /* the library made it for itself */
    bool freed;            /* the user has given up the handle */
    char *name;            /* NULL if it has none */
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

/* The first member, of either group, that has failed after `ended_order`; NULL if none has. */
struct process *comm_failed_member(const struct comm *comm, uint64_t ended_order);

/* Every communicator that is still referenced, oldest first. */
extern struct comm *comm_all;
/* A chapter above this one that follows what happens to communicators. Either function may be NULL. */
struct comm_observer {
    void (*created)(struct comm *comm);
    void (*revoked)(uint64_t id); /* this process may not have the communicator, or not yet */
    struct comm_observer *next;
};

/* The caller keeps the observer in place for good. */
void comm_add_observer(struct comm_observer *observer);
void comm_tell_observers_of_revocation(uint64_t id);

/* What a window and a file begin with. */
struct comm_owner {
    union {
        struct object object;
        struct error_owner errors;
    };
    struct comm *comm; /* its own duplicate */
};

/* An explained error if the communicator is revoked or a member of either group is known to have ended. */
int comm_check_whole(const struct comm *comm);
/* Explained errors if it is revoked; of the other kind; predefined or freed already. */
int comm_check_usable(const struct comm *comm);
int comm_check_intra(const struct comm *comm);
int comm_check_inter(const struct comm *comm);
int comm_check_freeable(const struct comm *comm);

/* The id of the next communicator made from `parent`. Every member calls it once for each constructor;
 * those that will share the child give the same distinction, such as a colour. */
uint64_t comm_next_id(struct comm *parent, uint64_t distinction);

/* The same for a constructor that only some processes call. They agree on `occasion`, and count how often it
 * has come. Where there is no parent, it is NULL. */
uint64_t comm_next_id_among(struct comm *parent, uint64_t occasion);

/* Runs the delete callbacks, tells the parts and drops the user's reference: MPI_Comm_free. */
int comm_free(struct comm *comm);
/* The same without callbacks, for a communicator whose session or process is finalizing. */
void comm_abandon(struct comm *comm);

int comm_get_size(struct comm *comm, int *size);
int comm_get_rank(struct comm *comm, int *rank);
int comm_get_group(struct comm *comm, struct group **group);
int comm_test_inter(struct comm *comm, int *flag);
int comm_get_remote_size(struct comm *comm, int *size);
int comm_get_remote_group(struct comm *comm, struct group **group);
int comm_compare(struct comm *first, struct comm *second, int *result);
int comm_set_name(struct comm *comm, const char *name);
int comm_get_name(struct comm *comm, char *name, int *length);
int comm_set_info(struct comm *comm, struct info *info);
int comm_get_info(struct comm *comm, struct info **info);
