/* Which functions the program and its libraries are linked to. The caller owns a search, which one thread at
 * a time may use. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* The caller sets `text`, and zeroes the rest, which keeps the answer until an object is loaded or unloaded.
 */
struct symbol_search {
    const char *text;
    uint64_t change_count;
    bool is_found;
};

/* Whether a loaded object, other than Exeunt's own libraries, has a dynamic symbol whose name contains the
 * text. Case is ignored, so that Fortran's names count too. A function that is found by dlsym is not seen. */
bool program_has_symbol(struct symbol_search *search);

/* Whether the shared object at this path is one of Exeunt's own. */
bool is_part_of_mpi_library(const char *path);
