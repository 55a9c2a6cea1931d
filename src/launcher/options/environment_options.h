/* The handlers of the options that decide the ranks' variables. */
#pragma once

#include "launcher/options/option.h"

void environment_option_export(struct option_use *use);
void environment_option_set_for_job(struct option_use *use);
void environment_option_set_for_program(struct option_use *use);
/* For -envall, -envnone and -envlist. The row's detail is "all" or "named", and the value a list of names. */
void environment_option_forward_for_program(struct option_use *use);
/* The same for -genvall, -genvnone and -genvlist. */
void environment_option_forward_for_job(struct option_use *use);
void environment_option_prefix(struct option_use *use);
/* After the last option. */
void environment_options_finish(struct command_line *options);

/* Whether this NAME=VALUE of mpiexec's environment goes to the agents on other machines. */
bool environment_is_forwarded(const char *variable);
/* Whether an option has named it, and so asks for it on every host. */
bool environment_is_named(const char *variable);
