/* The handlers of the options that map ranks to hosts and to their resources, and number them. A row with a
 * detail stands for --map-by with that value. */
#pragma once

#include "launcher/options/option.h"

void mapping_option_map_by(struct option_use *use);
void mapping_option_per_host(struct option_use *use);
/* The value is appended to the row's detail, as in ":PE=". */
void mapping_option_modifier(struct option_use *use);
void mapping_option_per_socket(struct option_use *use);
void mapping_option_rank_file(struct option_use *use);
void mapping_option_rank_by(struct option_use *use);
/* After the last option, and before the hosts are chosen. */
void mapping_options_finish(struct command_line *options);
