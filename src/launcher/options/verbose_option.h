/* -v, which says what is about to be started. */
#pragma once

#include "launcher/options/option.h"

void verbose_option(struct option_use *use);
/* Once all else is decided. */
void verbose_option_finish(const struct command_line *options);
