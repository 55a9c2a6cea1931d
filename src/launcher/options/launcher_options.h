/* The handlers of other launchers' ways to say what --launcher says. */
#pragma once

#include "launcher/options/option.h"

/* --launcher itself, which also takes Hydra's names. */
void launcher_option_kind(struct option_use *use);
/* The program to run in place of ssh. */
void launcher_option_program(struct option_use *use);
/* After the last option. */
void launcher_options_finish(void);
