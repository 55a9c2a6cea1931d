/* The handlers of the options that name the hosts. */
#pragma once

#include "launcher/options/option.h"

void host_option_names(struct option_use *use);
void host_option_file(struct option_use *use);
void host_option_virtual_hosts(struct option_use *use);
/* After the last option: chooses the job's hosts, and the count of each program that has none. */
void host_options_finish(struct command_line *options);
