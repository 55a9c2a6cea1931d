/* Initializing and finalizing, in the world model and for sessions. The engine and the control plane start
 * with the first of these and last until the process exits. Errors are explained. Call from inside the gate,
 * but for the four queries. */
#pragma once

/* `provided` may be NULL. */
int lifecycle_initialize(int *argc, char ***argv, int required, int *provided);
int lifecycle_finalize(void);

int lifecycle_is_initialized(int *flag);
int lifecycle_is_finalized(int *flag);
int lifecycle_get_thread_level(int *level);
int lifecycle_is_main_thread(int *flag);

/* For sessions. */
int lifecycle_add_user(void);
void lifecycle_drop_user(void);
