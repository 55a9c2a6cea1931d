/* A group as bytes for another process: its ranges, and an address for each member that the other does not
 * find in the table of its own world. Call with the global lock held. */
#pragma once

#include "core/group/group.h"

/* For processes of the world `known_world`, or with 0 of any. The caller frees the bytes. */
void *group_encode(const struct group *group, uint64_t known_world, size_t *bytes);
/* The bytes are aligned to 8. The second returns a reference to a group in the session of `origin`. */
bool group_encoding_is_whole(const void *encoded, size_t bytes);
struct group *group_decode(const struct group *origin, const void *encoded, size_t bytes);
