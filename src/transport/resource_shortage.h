/* What a transport does when this process runs out of something. It cannot communicate then, and the
 * peer is not to blame, so the process terminates with a message that names the limit. Any thread may call
 * these. */
#pragma once

#include "base/resource_limit.h"

#include <stdbool.h>
#include <stddef.h>

/* Whether the errno value is about this host's resources, and not of the peer or the network. */
bool shortage_is_cause_of(int error);

/* The action completes "cannot ...". */
_Noreturn void shortage_exit(const char *action, int error, enum limit_request request, size_t bytes);

/* For a system call that fails only if this host lacks something: returns its result, or terminates. */
int shortage_check(int result, const char *action);

/* Maps readable and writable memory, or terminates the process. */
void *shortage_checked_map(const char *action, size_t bytes, int flags, int descriptor);
