/* How a rank starts: startup.c has every step, in order. The engine and the control plane then last until the
 * process exits. Call with the global lock held. */
#pragma once

#include <stdbool.h>

/* Collective over the world the first time, and nothing after that. Returns an explained error. */
int startup_run(void);
bool startup_has_succeeded(void);
