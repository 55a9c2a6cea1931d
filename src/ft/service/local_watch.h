/* The processes of this host, for launchers that report no deaths. Each watches the next one through the
 * kernel, which tells of a crash at once. Any thread may call these. */
#pragma once

#include "ft/protocol/member.h"

/* Fills in who this process is to the kernel. */
void local_watch_describe(struct member *self);
/* Whether the one's pid means anything to the other. */
bool local_watch_is_shared(const struct member *self, struct member other);
/* A descriptor that becomes readable when the process ends; -1 with errno ESRCH if it has. */
int local_watch_open(struct member member);
void local_watch_signal(struct member member, int signal);
/* As core_dump_is_running. */
bool local_watch_is_dumping_core(struct member member, int *signal);
