/* Finds out from the environment that a process which has no launcher is one of several, as under a plain
 * srun, and applies the setting on_singleton. Only pmi_connect calls it. */
#pragma once

#include "core/pmi/launch_info.h"

/* Sets `is_run_by_a_rank` if the signs are only inherited. Returns an explained error. */
int singleton_warning_check(struct launch_info *info);
