/* One measured run: ranks fail as a plan says, and the others agree on each failure that they learn of, as a
 * program does that recovers. docs/simulator.md defines what is measured. */
#pragma once

#include "fault_plan.h"

/* The times are the world's, or NEVER for what did not happen. */
struct measured_failure {
    const char *action;
    struct rank_range ranks;
    int64_t time;
    int64_t first_learnt, last_learnt, last_decided;
    bool is_settled; /* every survivor has decided an agreement that names all its ranks */
    uint32_t round;  /* the first that does, or 0 */
};

struct measurement {
    int64_t start, end;
    struct measured_failure *failures; /* the caller frees them */
    size_t failure_count;
    uint32_t false_accusations, survivors;
    double rank_seconds; /* for which ranks were running */
    uint64_t datagrams, datagram_bytes, agreement_messages;
};

/* The run lasts for `duration`, or with NEVER until the plan's last fault, and then until the failures are
 * settled. */
struct measurement measurement_run(struct conditions conditions, struct fault_plan *plan, int64_t duration,
                                   uint64_t seed);
