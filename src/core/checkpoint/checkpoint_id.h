/* The id of a checkpoint: its number, which rises with each save, above 32 random bits. Those tell apart two
 * saves that got the same number, since a failure ended the first. So a newer id is larger. */
#pragma once

#include <stdint.h>

enum { NO_CHECKPOINT = 0 };

static inline uint64_t checkpoint_id(uint32_t number, uint32_t random_bits)
{
    return (uint64_t)number << 32 | random_bits;
}

static inline uint32_t checkpoint_number(uint64_t id)
{
    return (uint32_t)(id >> 32);
}
