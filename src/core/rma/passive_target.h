/* Passive target synchronization of a window: lock, unlock, flush and sync. Errors are explained. Call with
 * the global lock held. */
#pragma once

#include <stdbool.h>

struct window;

int rma_lock(int type, int rank, int assertion, struct window *window);
int rma_lock_all(int assertion, struct window *window);
int rma_unlock(int rank, struct window *window);
int rma_unlock_all(struct window *window);
/* With `remote`, the operations are complete at the target too. */
/* The entry points try fast_path.h first. */
int rma_flush_in_general(int rank, bool remote, struct window *window);
int rma_flush_all(bool remote, struct window *window);
int rma_sync(struct window *window);
