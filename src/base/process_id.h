/* How a process is named, and the secret by which it proves that it belongs to its world. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Has no padding, so it can be hashed and sent as it is. */
struct process_id {
    uint64_t world; /* random, and not secret */
    uint64_t rank;
};

struct world_key {
    uint8_t bytes[32];
};

static inline bool process_id_equal(struct process_id a, struct process_id b)
{
    return a.world == b.world && a.rank == b.rank;
}

static inline bool process_id_precedes(struct process_id a, struct process_id b)
{
    return a.world != b.world ? a.world < b.world : a.rank < b.rank;
}
