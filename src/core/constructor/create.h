/* The constructors that are given the group of the new communicator: MPI_Comm_create, MPI_Comm_create_group
 * and MPI_Comm_create_from_group. all_constructors.h has the rules of all constructors. */
#pragma once

#include "core/comm/comm.h"

/* The first `size` ranks of an intracommunicator. */
int constructor_create_from_first_ranks(struct comm *comm, int size, struct comm **result);

int constructor_create(struct comm *comm, struct group *group, struct comm **result);
int constructor_create_group(struct comm *comm, struct group *group, int tag, struct comm **result);
int constructor_create_from_group(struct group *group, const char *tag, struct info *info,
                                  struct errhandler *errhandler, struct comm **result);

/* For constructors that have no parent from which to inherit an error handler and hints. */
int constructor_check_parentless(const char *tag, const struct errhandler *errhandler);
void constructor_set_errhandler_and_info(struct comm *comm, struct info *info, struct errhandler *errhandler);
