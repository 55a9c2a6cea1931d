/* One member's place in the tree along which the ranks of a host publish to each other.
 *
 * Ranks that share a last-level cache form groups, then the leaders of those within a NUMA node, then the
 * leaders of the nodes. No group is larger than the fan-in. The last group is the top, and its members are
 * equals. Every member builds the same tree, from localities that all know. Call with the global lock held.
 */
#pragma once

#include "core/coll/team.h"

#include <stdint.h>

enum { HOST_TREE_NO_PARENT = -1 };

/* The parent, and the peers of `top` and `children`, are ranks of `host`. */
struct host_tree {
    struct team host;
    struct team top;
    struct team children; /* the nearest first */
    int parent;           /* in the top there is none */
    bool is_flat;         /* all are in the top, in the order of their ranks */
};

/* It borrows the peers of `host`. `localities` has that of each rank (base/locality.h), and is not read if
 * the team is no larger than the fan-in, which is at least 2. */
struct host_tree *host_tree_create(const struct team *host, const uint32_t *localities, int fan_in);
void host_tree_free(struct host_tree *tree);
