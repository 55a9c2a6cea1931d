/* Tells each member of a split who else has its colors, and their keys. A small communicator does that by an
 * allgather. In a large one the runs go up a binomial tree, merging on the way, and each subtree gets back
 * only those of its own colors. So a member talks to a logarithmic number of others, and holds an entry for
 * each run, not for each member. Call with the global lock held. */
#pragma once

#include "core/coll/schedule.h"
#include "core/constructor/color_runs.h"

enum { NO_COLOR = 0, MAX_HOST_COLORS = 7 };

struct split_entry {
    int64_t key;
    uint64_t color;
    uint64_t host_colors[MAX_HOST_COLORS]; /* which no member of another host has, so they need not travel */
};

/* The runs of this member's colors, and perhaps of others. */
struct split_colors {
    struct color_runs of_all, of_host;
};

/* Collective over both groups. `has_host_colors` is the same in every member. Returns an explained error.
 * Clear both tables in either case. */
int color_exchange(struct comm *comm, const struct split_entry *own, bool has_host_colors,
                   struct split_colors *colors);

/* The same with no keys, but every member gets the runs of every color. */
int color_exchange_all(struct comm *comm, uint64_t color, struct color_runs *runs);

/* What travels on each edge of a tree, once upwards and once downwards. After an error it is empty. */
void color_exchange_send(struct schedule *schedule, int peer, const struct color_runs *runs);
struct color_runs color_exchange_receive(struct schedule *schedule, int peer);
