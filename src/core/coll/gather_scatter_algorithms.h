/* The algorithms of a gather and a scatter of blocks of one size. `all` counts at the root only, where `mine`
 * may be its own block. coll.h has the rules of all collectives. */
#pragma once

#include "core/coll/buffer_blocks.h"
#include "core/coll/team.h"

void algorithm_gather(struct schedule *schedule, const struct team *team, struct buffer mine,
                      const struct blocks_view *all, int root);
void algorithm_scatter(struct schedule *schedule, const struct team *team, const struct blocks_view *all,
                       struct buffer mine, int root);
