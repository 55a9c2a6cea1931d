/* Finds the program that a script names in its first line. Any thread may call. */
#pragma once

#include "launcher/common/string_list.h"

/* The absolute path after "#!", or for "#!/usr/bin/env NAME" that of NAME in the environment's PATH. NULL if
 * the file is no script, or that is not found. The caller frees it. */
char *script_interpreter_find(const char *script, const struct string_list *environment);
