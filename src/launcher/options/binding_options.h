/* What ranks are bound to: the setting bind-to, and what the mapping implies without it. */
#pragma once

#include "launcher/options/option.h"

void binding_option_report(struct option_use *use);
/* Open MPI's --display, as far as it asks for the same. */
void binding_option_display(struct option_use *use);
/* After the mapping is known. */
void binding_options_finish(struct rank_mapping *mapping);
