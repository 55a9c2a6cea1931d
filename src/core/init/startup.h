/* Finds the launcher, exchanges addresses, and starts the engine and the control plane. Call with the global
 * lock held. */
#pragma once

/* Collective over the world the first time, and nothing after that. Returns an explained error. */
int startup_run(void);
