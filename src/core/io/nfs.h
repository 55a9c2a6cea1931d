/* What it takes for MPI's consistency rules to hold on NFS. Its clients cache pages, sizes and names for up
 * to a minute, and write back whole pages, over what another host wrote into them. Any thread may call these.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

bool nfs_holds(int descriptor);

/* Sends every read and write to the server, with exactly its own bytes. A lock around each would do that too,
 * but a host that freezes with one would hold up the others. Returns 0 or an errno value. */
int nfs_bypass_cache(int descriptor);
/* Makes the next reads see what other hosts have written. */
void nfs_invalidate_cache(int descriptor);
/* Asks the server. Returns 0 or an errno value. */
int nfs_get_size(int descriptor, int64_t *size);

/* Makes the next lookup of the path see whether another host has created, removed or replaced the file. It
 * may be called for any file system. */
void nfs_refresh_name(const char *path);
