/* A view: the members of an agreement whose termination is known, and the tree that is laid over the others.
 * The owner starts it zeroed and destroys it. One thread at a time may call. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct agreement_view {
    uint32_t size;
    uint32_t *terminated; /* ascending */
    uint64_t digest;      /* does not depend on the order in which the terminations were learnt */
};

/* Positions count the members that have not terminated, from 0 for the coordinator, level by level. */
struct agreement_place {
    uint32_t live, position;
    uint32_t parent; /* a member; meaningless at position 0 */
    uint32_t first_child, child_count;
};

/* False if it was there already. */
bool agreement_view_add(struct agreement_view *view, uint32_t member);
bool agreement_view_contains(const struct agreement_view *view, uint32_t member);
void agreement_view_destroy(struct agreement_view *view);

uint32_t agreement_view_position(const struct agreement_view *view, uint32_t member);
uint32_t agreement_view_member(const struct agreement_view *view, uint32_t position);
/* When only two are left, each is the other's child and neither has a parent. */
struct agreement_place agreement_view_place(const struct agreement_view *view, uint32_t member, uint32_t size,
                                            uint32_t fan_out);
