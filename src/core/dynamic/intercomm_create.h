/* The standard's constructors of an intercommunicator between two groups whose leaders know each other.
 * Errors are explained. Call with the global lock held. */
#pragma once

#include "core/comm/comm.h"

int intercomm_create(struct comm *local, int leader, struct comm *peer_comm, int remote_leader, int tag,
                     struct comm **result);
int intercomm_create_from_groups(struct group *local, int leader, struct group *remote, int remote_leader,
                                 const char *tag, struct info *info, struct errhandler *errhandler,
                                 struct comm **result);
