/* The one table of mpiexec's options, but for the settings of base/setting_table.c. */
#pragma once

#include "launcher/options/option.h"

struct option_row {
    const char *names; /* without dashes, between bars. A name here hides a setting's flag */
    void (*handler)(struct option_use *use);
    const char *argument; /* how the help names the value; NULL if there is none */
    const char *help;     /* NULL to leave the option out of --help */
    const char *detail;   /* for a handler that serves several rows */
};

extern const struct option_row option_table[];
extern const size_t option_table_count;
