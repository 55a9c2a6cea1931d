/* What the Python module needs of this library beyond mpix_quit.h. It is no public interface, and the two
 * must be of one release. Any thread may call, without the global lock. */
#pragma once

#pragma GCC visibility push(default)

/* A thread that another's quit parks calls `hook` first, which need not return. */
void MPIX_Private_set_park_hook(void (*hook)(void));
/* Nonzero from before the termination handler is looked up until the process is gone. Zero in a quitter. */
int MPIX_Private_is_being_terminated(void);

#pragma GCC visibility pop
