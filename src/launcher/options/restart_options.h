/* The options that say how a job goes on after a failure, beside --on-failure. */
#pragma once

#include "launcher/options/option.h"

void restart_option_max_restarts(struct option_use *use);
void restart_option_spare_hosts(struct option_use *use);

/* Call after the last option. */
void restart_options_finish(struct command_line *options);
/* Call once the host list is complete. Makes spares of its last hosts. */
void restart_options_hold_back_spares(struct command_line *options);
