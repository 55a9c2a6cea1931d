/* Which functions the program and its libraries are linked to. Any thread may call this. */
#pragma once

#include <stdbool.h>

/* Whether a loaded object, other than Exeunt's own libraries, has a dynamic symbol whose name starts with the
 * prefix. Case is ignored, so that Fortran's names count too. A function that is found by dlsym is not seen.
 */
bool program_has_symbol(const char *prefix);
