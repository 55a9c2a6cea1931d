/* For descriptors of which the library needs one for each peer. They may use the whole of the hard limit, and
 * get numbers from FD_SETSIZE up, so that the program's own stay small enough for select. The program's soft
 * limit is raised only for a moment: a descriptor above the limit stays valid. Any thread may call these.
 *
 *     rlim_t limit = descriptor_raise_limit();
 *     int descriptor = descriptor_move_up(socket(...));
 *     descriptor_restore_limit(limit); */
#pragma once

#include <sys/resource.h>

/* Makes the kernel enlarge the process's table of descriptors now. Call it before starting threads: once they
 * share the table, that takes a grace period of RCU, which is several milliseconds. */
void descriptor_prepare(void);

/* Returns the soft limit as it was. */
rlim_t descriptor_raise_limit(void);
/* Keeps errno. */
void descriptor_restore_limit(rlim_t limit);

/* Closes the descriptor and returns a copy that is closed on exec. Returns the descriptor itself if it is
 * negative, or if the hard limit leaves no high number. Keeps errno. */
int descriptor_move_up(int descriptor);
