/* Where the copies of each rank's part go. The first is in the store of the rank itself. The second is in the
 * next store, and is written by one of the ranks there, the part's holder. These are pure functions, so all
 * ranks come to the same result. */
#pragma once

#include <stdint.h>

enum { NO_HOLDER = -1 };

struct placement {
    uint64_t store; /* its identity */
    int holder;     /* NO_HOLDER if there is no second copy */
};

/* Fills in each rank's holder from the ranks' stores. With one store, there is none. */
void placement_choose_holders(struct placement *placements, int rank_count);
