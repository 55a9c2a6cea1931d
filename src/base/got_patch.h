/* Makes one loaded library call another function in place of one that it imports, by rewriting the function's
 * slot in that library's global offset table (GOT). Other libraries are not affected, but every user of that
 * library in the process is, so a replacement must keep the original's contract. Call while no thread runs
 * that library's code.
 *
 * It fails safe: on other processors than x86-64 and AArch64, for a library whose tables are not as expected,
 * and where the system forbids the change, nothing is written. So a caller must work without it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* `address` is any address in the library. False if the library keeps calling the original. */
bool got_patch_replace(const void *address, const char *name, void (*replacement)(void));

struct got_patch {
    const char *name;
    void (*replacement)(void);
};

/* The same for several functions in one pass. One that the library does not import is passed over. False if
 * none was replaced. */
bool got_patch_replace_all(const void *address, const struct got_patch *patches, size_t count);
