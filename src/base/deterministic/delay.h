/* The choices of a deterministic run. Each is a delay: of a rank before one of its MPI calls, of a frame or a
 * datagram that it sends, or of its service thread when news has come. A schedule is the delays that are not
 * 0. They are drawn from the seed, or are given.
 *
 * A choice is named by its kind, its rank and how many of that kind the rank has made. So a schedule from
 * which some delays are taken still means much the same. Call with the turn (turn.h). */
#pragma once

#include "base/deterministic/shared_state.h"

struct delay {
    uint32_t kind; /* enum delay_kind */
    uint32_t world_serial;
    uint64_t rank;
    uint64_t count; /* from 1 */
    int64_t duration;
};

struct recorded_delay {
    struct delay delay;
    shared_offset earlier;
};

/* For mpiexec, before any rank starts. With neither, the schedule is the plain one. */
void delay_draw_from(const char *seed, int64_t failure_timeout);
/* False if two of them name the same choice. */
bool delay_take_from(const struct delay *delays, size_t count);

/* `receiver` is NULL for a call or for news. */
int64_t delay_choose(enum delay_kind kind, const struct scheduled_process *receiver);
