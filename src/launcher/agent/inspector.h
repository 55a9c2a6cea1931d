/* Says where one process is, from the outside: the source line of its MPI call, and its threads' stacks. For
 * the child that inspection.c starts, which has one thread. */
#pragma once

#include "launcher/common/agent_protocol.h"

#include <sys/types.h>

enum { INSPECTOR_MAX_ANSWER_BYTES = 32 * 1024 };

/* Lines as in base/rank_report_format.h, at least an empty one. The caller frees them. */
char *inspector_describe(pid_t pid, const struct inspection_request *request);
