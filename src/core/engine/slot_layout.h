/* The layout of a process's slot area (transport/channel.h): the slots in which it publishes, and what it and
 * each of its readers tell each other. Every word has one writer, so there is no lock to die with. A zeroed
 * area is ready for use. docs/collectives.md has the protocol. */
#pragma once

#include "transport/channel.h"

#include <stdatomic.h>

enum {
    SLOT_COUNT = 64, /* a set of slots is one word, as is a set of pages */
    SLOT_BYTES = 256,
    SLOT_INLINE_BYTES = 224, /* a longer payload is in the pages */
    SLOT_PAGE_COUNT = 64,
    SLOT_PAGE_BYTES = 8 * 1024,
    SLOT_MAX_BYTES = SLOT_PAGE_COUNT * SLOT_PAGE_BYTES,
    SLOT_MAX_READERS = 512,
    SLOT_APART = 128, /* processors fetch cache lines in pairs */
};

/* Written by the owner. The first 32 bytes of the payload share a cache line with the key. */
struct shared_slot {
    _Alignas(SLOT_APART) _Atomic uint64_t key; /* stored last; 0 while the rest is being written */
    uint64_t context;
    int32_t source, tag;
    uint32_t length;
    uint16_t first_page;
    uint16_t processor; /* on which the owner ran, if the host is oversubscribed */
    unsigned char payload[SLOT_INLINE_BYTES];
};
_Static_assert(sizeof(struct shared_slot) == SLOT_BYTES, "the payload fills the slot");

enum subscription_state { SUBSCRIPTION_UNUSED, SUBSCRIPTION_ACTIVE, SUBSCRIPTION_ENDED };

/* What a reader seldom writes, and the owner reads for each publication. */
struct slot_subscription {
    _Atomic uint32_t state;
    _Atomic uint32_t wake_requests; /* counts up when the reader is about to sleep */
};

/* The arrays are by the number that the owner has given a reader. A slot's bit flips in `published` each time
 * that the slot is filled for that reader, and in `consumed` when the reader is done with it. */
struct slot_area {
    struct shared_slot slots[SLOT_COUNT];
    _Atomic uint64_t published[SLOT_MAX_READERS];
    _Atomic bool is_withdrawn[SLOT_MAX_READERS]; /* the owner reuses slots without waiting for this reader */
    struct slot_subscription subscriptions[SLOT_MAX_READERS];
    struct {
        _Alignas(SLOT_APART) _Atomic uint64_t slots;
    } consumed[SLOT_MAX_READERS];
    _Alignas(4096) unsigned char pages[SLOT_PAGE_COUNT][SLOT_PAGE_BYTES];
};
_Static_assert(sizeof(struct slot_area) <= TRANSPORT_SLOT_AREA_BYTES, "it fits what a transport offers");

/* Where a publication is to be found. Its writer and its readers each work this out for themselves. */
struct slot_address {
    uint64_t key; /* not 0, and never the same for two publications of one writer */
    unsigned index;
};

/* The first element of a part, where so many are divided among a publication's readers and its writer. */
static inline int64_t slot_part_start(int64_t elements, int part, int parts)
{
    return elements * part / parts;
}

static inline uint64_t slot_bit(unsigned index)
{
    return UINT64_C(1) << index;
}

/* Removes the lowest slot from the set, which is not empty, and returns its index. */
static inline unsigned slot_set_pop(uint64_t *set)
{
    unsigned index = (unsigned)__builtin_ctzll(*set);
    *set &= *set - 1;
    return index;
}
