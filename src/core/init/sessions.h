/* The standard's functions on sessions and process sets. Errors are explained. Call with the global lock
 * held. */
#pragma once

#include "core/comm/comm.h"

int session_open(struct info *info, struct errhandler *errhandler, struct session **result);
int session_close(struct session *session);
int session_get_info(struct session *session, struct info **info);
int session_count_sets(int *count);
int session_name_set(int index, int *length, char *name);
int session_describe_set(const char *name, struct info **info);
int session_make_group(struct session *session, const char *name, struct group **group);
