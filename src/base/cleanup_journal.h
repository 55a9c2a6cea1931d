/* The clean-up journal: what applications have registered for removal when their job ends on this host.
 *
 * It is a folder, private to the user, with one record for each registration, and exists only while it has a
 * record. A job is live on a host while any of its processes holds a lock on one byte of the folder's parent.
 * The kernel drops that lock with its holder, so no process has to survive for a later sweep to be right.
 *
 * `parent` is the setting journal_dir. Any thread may call these; join and leave alternate. */
#pragma once

#include "base/cleanup_resource.h"

/* Counts this process as one of the job's. Its forked children are not. */
void journal_join(const char *parent, uint64_t job);
/* Stops counting it, and sweeps. Harmless if it has not joined. */
void journal_leave(void);

/* Records a resource of the job that was joined, under a new number. Returns 0 or an errno value: EPERM if
 * the folder is not private to this user. */
int journal_add(const struct resource *resource, uint64_t *record);
void journal_cancel(uint64_t record);

/* Removes the resources of this user's jobs that have ended, and returns how many could not be removed. If
 * `report` is not NULL it is told of each, with 0 or the errno value that kept it. */
typedef void journal_report(const char *resource, int error);
int journal_sweep(const char *parent, journal_report *report);
