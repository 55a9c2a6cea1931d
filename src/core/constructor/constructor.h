/* The constructors of communicators whose members know each other already. Each gives a reference, or NULL
 * for MPI_COMM_NULL, and an explained error.
 *
 * Context ids are derived, so a constructor communicates only to learn what the others passed. As under any
 * ULFM, a failure during the call may give some members the communicator and others an error. Call with the
 * global lock held. */
#pragma once

#include "core/comm/comm.h"
#include "core/progress/request.h"

/* With a request it does not block. `info` may be NULL. */
int constructor_duplicate(struct comm *comm, struct info *info, struct comm **result,
                          struct request **request);
/* For the library's own use: the same groups in a new context, with no attributes or topology. Every member
 * calls it, but it is local and cannot fail. Give it up with comm_abandon. */
struct comm *constructor_duplicate_bare(struct comm *comm);
/* The first `size` ranks of an intracommunicator. */
int constructor_truncate(struct comm *comm, int size, struct comm **result);

int constructor_create(struct comm *comm, struct group *group, struct comm **result);
int constructor_create_group(struct comm *comm, struct group *group, int tag, struct comm **result);
int constructor_create_from_group(struct group *group, const char *tag, struct info *info,
                                  struct errhandler *errhandler, struct comm **result);
int constructor_split(struct comm *comm, int colour, int key, struct comm **result);
int constructor_split_type(struct comm *comm, int type, int key, struct info *info, struct comm **result);
int constructor_merge(struct comm *comm, int high, struct comm **result);

/* For constructors that have no parent: checks the tag and the handler; gives the communicator its own. */
int constructor_check_parentless(const char *tag, const struct errhandler *errhandler);
void constructor_furnish(struct comm *comm, struct info *info, struct errhandler *errhandler);
