/* Where the copies of the parts go, as far as that concerns one store. The first is in the store of the rank
 * itself. The second is in the next store, and is written by one of the ranks there, the part's holder. These
 * are pure functions, so all ranks come to the same result. */
#pragma once

#include "core/constructor/color_runs.h"

enum { NO_HOLDER = -1 };

struct store_ranks {
    int *ranks; /* ascending */
    int count;
};

/* The other two are empty if there are no second copies. */
struct placement {
    struct store_ranks own, previous, next;
};

/* `stores` has the identity of each rank's store as its color. With one store there are no second copies. */
struct placement placement_create(const struct color_runs *stores, uint64_t own_store,
                                  bool has_second_copies);
void placement_destroy(struct placement *placement);

bool placement_has_first_copy(const struct placement *placement, int rank);
/* Of a rank of this store. */
int placement_holder_of(const struct placement *placement, int rank);
/* The holder of any rank if that is in this store, or else NO_HOLDER. */
int placement_holder_here(const struct placement *placement, int rank);
