/* Active target synchronization of a window: MPI_Win_fence, and post, start, complete and wait. Errors are
 * explained. Call with the global lock held. */
#pragma once

struct group;
struct window;

int rma_fence(int assertion, struct window *window);
int rma_post(struct group *group, int assertion, struct window *window);
int rma_start(struct group *group, int assertion, struct window *window);
int rma_complete(struct window *window);
int rma_wait(struct window *window);
int rma_test(struct window *window, int *flag);
