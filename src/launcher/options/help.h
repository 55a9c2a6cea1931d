/* The handlers of --help and --version. */
#pragma once

#include "launcher/options/option.h"

_Noreturn void help_option_usage(struct option_use *use);
_Noreturn void help_option_version(struct option_use *use);
