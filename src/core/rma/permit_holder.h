/* Tells those who wait for a permit (lock_permit.h) of one process whose lock is in their way, so that they
 * can describe their waits. Its rank goes up the tree to those who await a return, and down to those who
 * await a grant. A short wait costs no packet. Call with the global lock held. */
#pragma once

struct window;

/* Sends what has changed. */
void permit_holder_report(struct window *window);
/* The rank of such a process, or -1 if none is known. */
int permit_holder_find(const struct window *window);
