/* How a process has come to be in its job, so that a fault can name one that did not exist at the start.
 * Plain values; any thread may call. */
#pragma once

#include <stdint.h>

/* mpiexec sets it in every world but the first: "SPAWN" after a spawn, "SPAWN RANK GENERATION" in a
 * replacement. */
#define LINEAGE_VARIABLE "EXEUNT_LINEAGE"

/* The first two are those of the original, if the process is a replacement. */
struct lineage {
    uint32_t spawn; /* 0 for the first world, 1 for the first that the attempt has spawned, and so on */
    uint32_t rank;
    uint32_t generation; /* 0 for the original, 1 for its replacement, 2 for that one's */
};

/* `text` is the variable's value, or NULL. `rank` is the process's own. */
struct lineage lineage_parse(const char *text, uint32_t rank);
