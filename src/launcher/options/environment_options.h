/* The handlers of the options that set the ranks' variables. */
#pragma once

#include "launcher/options/option.h"

void environment_option_export(struct option_use *use);
void environment_option_set_for_job(struct option_use *use);
void environment_option_set_for_program(struct option_use *use);
