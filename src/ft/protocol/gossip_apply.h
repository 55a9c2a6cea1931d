/* What follows from a fact, whether this node or another found it. Only the parts of the node include this.
 */
#pragma once

#include "ft/protocol/membership.h"

/* Acts on it if it is new, and has it spread. One that is malformed is ignored. */
void facts_learn(struct node *node, struct fact fact);

static inline struct fact fact_of_termination(uint64_t world, struct rank_range ranks,
                                              enum termination_cause cause)
{
    return (struct fact){
        .kind = FACT_TERMINATED, .code = cause, .world = world, .first = ranks.first, .end = ranks.end};
}
