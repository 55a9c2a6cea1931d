/* The handlers of the options that describe one program. */
#pragma once

#include "launcher/options/option.h"

void program_option_count(struct option_use *use);
void program_option_folder(struct option_use *use);
void program_option_path(struct option_use *use);
/* After the last option: fills in what was not given. */
void program_options_finish(struct command_line *options);
