/* Open MPI's --mca NAME VALUE. A parameter that has a meaning here is translated, and the others are named in
 * one warning. Each also becomes its variable, for a program that brings Open MPI's library. */
#pragma once

#include "launcher/options/option.h"

/* The row's detail is the start of the variable's name, such as OMPI_MCA_. */
void mca_option(struct option_use *use);
/* Once the hosts are known. */
void mca_options_finish(const struct command_line *options);
