/* The standard's functions on sessions and process sets. Errors are explained. Call with the global lock
 * held. */
#pragma once

#include "core/comm/comm.h"

int session_init(struct info *info, struct errhandler *errhandler, struct session **result);
int session_finalize(struct session *session);
int session_get_info(struct session *session, struct info **info);
int session_get_num_psets(int *count);
int session_get_nth_pset(int index, int *length, char *name);
int session_get_pset_info(const char *name, struct info **info);
int session_group_from_pset(struct session *session, const char *name, struct group **group);
