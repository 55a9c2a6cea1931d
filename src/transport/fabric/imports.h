/* Makes one loaded library call another function in place of one that it imports. Nothing else in the process
 * is affected. Call while no thread runs that library's code. */
#pragma once

/* `address` is any address in the library. If the library does not import the name, or the system forbids the
 * change, it keeps calling the original. */
void imports_replace(const void *address, const char *name, void (*replacement)(void));
