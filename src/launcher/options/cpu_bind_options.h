/* The handlers of Cray PALS's --cpu-bind and --depth, which count processors as the kernel does. */
#pragma once

#include "launcher/options/option.h"

void cpu_bind_option_kind(struct option_use *use);
void cpu_bind_option_depth(struct option_use *use);
/* After the mapping is known, and before the binding is. */
void cpu_bind_options_finish(struct rank_mapping *mapping);
