/* A simulated job: the real control plane and agreement of each rank, a virtual clock, and a network that
 * loses, repeats, delays and cuts. One seed decides everything. */
#pragma once

#include "base/clock.h"
#include "ft/protocol/agreement.h"
#include "ft/protocol/node.h"

#include <stdio.h>

#define TIMEOUT (5 * SECOND) /* unless a measurement sets another */
enum { WORLD_ID = 1 };
enum { MAX_RANKS = 16 }; /* of a random schedule */

enum condition { RUNNING, CRASHED, EXPELLED, ENDED, FINALIZED };

struct simulated_rank {
    struct node node;
    struct agreement agreement;
    enum condition condition;
    int64_t paused_until, tick_at, exits_at;
    bool is_agreeing, has_revocation;
    bool had_late_heartbeat; /* from a rank that had finalized since sending it */
    uint32_t known_ends, hops;
    int64_t learnt_at; /* the latest news */
};

/* Whoever runs a world learns by these what happens in it. Each may be NULL. */
struct world_observer {
    /* The rank has learnt that these have terminated. */
    void (*learnt)(uint32_t rank, struct rank_range ranks, enum termination_cause cause);
    /* It has stopped, although it was running and had not asked to. */
    void (*expelled)(uint32_t rank);
    /* Whether it begins another agreement now. Without this, no agreement runs. */
    bool (*wants_agreement)(uint32_t rank);
    void (*decided)(uint32_t rank);
};

struct conditions {
    uint32_t size, host_size;
    enum partition_rule rule;
    int64_t timeout;
    double loss_percent;
    unsigned repeat_percent;
    int64_t min_delay, max_delay;
    uint32_t fan_out; /* of the agreement's tree */
    struct world_observer observer;
};

static inline uint32_t conditions_host_count(const struct conditions *conditions)
{
    return (conditions->size + conditions->host_size - 1) / conditions->host_size;
}

struct simulated_world {
    struct conditions conditions;
    uint64_t seed, random;
    int64_t now;
    struct simulated_rank *ranks;
    /* Datagrams between the ranks below `cut` and the others are dropped, in these directions. */
    uint32_t cut;
    bool blocks_upward, blocks_downward;
    uint64_t datagrams, datagram_bytes, agreement_messages; /* that were sent */
    FILE *log;
};
extern struct simulated_world world;

uint64_t below(uint64_t bound);
/* Prints the seed and exits. */
_Noreturn void violate(const char *promise, uint32_t rank);

void world_create(const struct conditions *conditions, uint64_t seed);
void world_destroy(void);
void world_run_until(int64_t time);
bool world_is_quiet(void);

/* Whether the rank can be given something to do now. Call world_settle afterwards. */
bool world_is_awake(uint32_t rank);
void world_settle(uint32_t rank);
/* With `is_noticed`, the kernel tells the launcher or a neighbour. */
void world_crash(uint32_t rank, bool is_noticed);
/* Kills a rank that is still running, as its agent would. */
void world_fence(uint32_t rank);
/* The rank's agent tells it that the subject is gone. */
void world_report(uint32_t rank, uint32_t subject, enum termination_cause cause);
bool world_is_blocked(uint32_t from, uint32_t to);
/* Of a message that is sent now. */
int64_t world_arrival_time(void);
void world_note(uint32_t rank, const char *fault);
