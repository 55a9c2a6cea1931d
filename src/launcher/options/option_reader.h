/* Finds an option in the table or among the settings, and runs its handler. Each function exits with one line
 * for bad usage. */
#pragma once

#include "launcher/options/option.h"

/* Handles the option with which `use->rest` starts, and passes its words. The other fields of `use` that the
 * caller sets are `options` and `application`. */
void option_reader_take(struct option_use *use);
/* Does what the option of this name does, on behalf of `source`. */
void option_reader_apply(const struct option_use *source, const char *name, const char *value);
