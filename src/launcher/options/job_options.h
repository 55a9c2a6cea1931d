/* The handlers of the options that concern the whole job, or that ask for something else than a job. */
#pragma once

#include "launcher/options/option.h"

void job_option_universe_size(struct option_use *use);
void job_option_with_ft(struct option_use *use);
/* Replaces the plan, and so ends the command line. */
void job_option_plan_on_input(struct option_use *use);
void job_option_sweep(struct option_use *use);
void job_option_where(struct option_use *use);
/* After the last option. */
void job_options_finish(const struct command_line *options);
