/* Keeps descriptors 0, 1 and 2 for the program. Any thread may call this. */
#pragma once

/* Occupies those of the three that are closed. The kernel gives out the lowest free number, so a socket of
 * this library or of libfabric would otherwise receive the program's printf, and be closed by its freopen.
 * A placeholder acts as if it were closed: reading and writing give EBADF, and exec does not pass it on.
 * Returns 0 or an errno value. */
int standard_descriptors_reserve(void);
