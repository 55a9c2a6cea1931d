/* Several real engines in one process, over a simulated network. One seed decides everything.
 *
 * simulation.c  the ranks, the clock, the random numbers, and how a failure is reported
 * network.c     the transport and its channels
 * model.c       sends and receives, and the checks of what the engines make of them
 * leaks.c       the count of heap blocks
 * main.c        a run: faults first, then a calm phase that must converge */
#pragma once

#include "core/engine/engine.h"

enum { MAX_RANKS = 4, CONTEXT_COUNT = 2 };

struct simulated_rank {
    struct engine engine;
    bool is_open;        /* its engine is; false once the rank has terminated */
    bool must_terminate; /* because a connection to it has broken */
    struct process *processes[MAX_RANKS];
    struct context *contexts[CONTEXT_COUNT];
};

struct simulation {
    uint64_t seed, random_state;
    int64_t now;
    bool is_calm; /* no more faults */
    int rank_count;
    struct simulated_rank ranks[MAX_RANKS];
    bool is_revoked[CONTEXT_COUNT]; /* at one rank at least */
};

extern struct simulation simulation;
extern struct clock virtual_clock;
extern struct random_source seeded_random_source;

/* From min to max, both included. */
int draw(int min, int max);
bool one_in(int count);

/* Prints the seed and the text, and exits. */
_Noreturn void fail(const char *format, ...) __attribute__((format(printf, 1, 2)));
#define require(condition, ...) ((condition) ? (void)0 : fail(__VA_ARGS__))
/* From now on a crash or a failed assertion also prints the seed. */
void report_crashes(void);

long allocated_blocks(void);
