/* The handler of -configfile and --app, whose file has the words of one program on each line. */
#pragma once

#include "launcher/options/option.h"

/* Adds the file's words to those that follow the option, with option_line_end before each line. */
void config_file_option(struct option_use *use);
