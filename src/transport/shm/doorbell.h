/* How a consumer learns that a ring has frames, at a cost that does not grow with its idle peers.
 *
 * It polls the rings of a few busy pairs, and tells their producers so. Every other producer sets its pair's
 * bit in the consumer's doorbell after each frame. Such a pair is then signalled until its ring is empty, or
 * is polled from then on if there is a vacancy. A pair that stays idle goes back to the doorbell, and for the
 * time of a sleep all do. Calls come from one thread at a time. */
#pragma once

#include "transport/shm/pair_state.h"

/* The producer's side */

/* Has the peer look at the pair, and wakes it if it sleeps. */
void doorbell_ring(struct shm_pair *pair);
/* The same for a pair that is attached, with no wake-up. */
void doorbell_ring_quietly(struct shm_pair *pair);

/* There is no fence for the processor here, only for the compiler; see SETTLING_TIME in doorbell.c. */
static inline bool doorbell_is_needed(const struct shm_pair *pair)
{
    atomic_signal_fence(memory_order_seq_cst);
    return !atomic_load_explicit(&pair->out.control->is_polled, memory_order_relaxed);
}

/* A reservation has failed. A sleep will end when the consumer makes room. */
void doorbell_await_room(struct shm_pair *pair);

/* The consumer's side */

static inline bool doorbell_has_rung(const struct shm_transport *transport)
{
    return transport->segment &&
           atomic_load_explicit(&transport->segment->header.doorbell_summary, memory_order_relaxed);
}

/* Signals the pairs whose bits are set, and has those drained that the peer has closed. True if a pair's
 * state has changed. */
bool doorbell_answer(struct shm_transport *transport);
/* Does that for one pair, as if its bit were set. */
void doorbell_look_at(struct shm_pair *pair);
/* For a signalled pair that has delivered a frame: polls it from now on, if there is a vacancy. */
void doorbell_note_busy(struct shm_pair *pair);
/* For a signalled pair whose ring is empty. */
void doorbell_note_empty(struct shm_pair *pair);
/* Now and then stops polling the pairs that are idle. Not during a poll. */
void doorbell_check_idle_pairs(struct shm_transport *transport, int64_t now);
/* Takes a pair that is closed off the lists. Not during a poll. */
void doorbell_forget(struct shm_pair *pair);

/* As the transport's arm and disarm. */
int64_t doorbell_arm(struct shm_transport *transport, int64_t now);
void doorbell_disarm(struct shm_transport *transport);
