/* One member's part in a series of agreements, as a state machine with no I/O and no clock. Whoever decides a
 * round decides the same, even if it dies the next moment. spec/agreement.md has the protocol and its proof.
 *
 * It needs this of its driver:
 *   - Messages between two members arrive once and in order, until one of the two ends.
 *   - Every member is told of every termination in time, and is given no message from a member after that
 * member's end.
 *   - Messages and ends are fed in also between rounds, for as long as the machine is not closed.
 *
 * The caller owns the structure and embeds it. One thread at a time may call; `send` may call nothing here.
 * After each call the caller looks at `phase` to see whether the round is over. */
#pragma once

#include "ft/protocol/agreement_view.h"

#include <stddef.h>

/* What the members agree on. */
struct agreement_value {
    uint64_t flags;       /* the bitwise AND over those that are not absent */
    bool unacked_failure; /* one of them had not acknowledged the failure of an absent member */
    uint32_t absent_count;
    uint32_t *absent; /* ascending. Whoever decides the value has been told of all their terminations */
};

/* On the wire it is followed by absent_count members. */
struct agreement_message {
    uint32_t round;
    uint8_t kind;
    uint8_t closing, is_proposal, unacked_failure;
    uint32_t view_size, absent_count;
    uint64_t view_digest;
    uint64_t flags;
};

struct agreement;
/* Sends the message and its absent members as one. Returns true only if it is now certain to arrive before
 * the news of the sender's termination; that may be ignored, and false is always right. */
typedef bool agreement_sender(struct agreement *agreement, uint32_t member,
                              const struct agreement_message *message, const uint32_t *absent);

/* Of the tree along which contributions are gathered: the library's, and the most that the machine takes. */
enum { AGREEMENT_FAN_OUT = 8, AGREEMENT_FAN_OUT_LIMIT = 63 };

/* A second level would not shorten the longest chain of sends in a group this small, and its members would
 * have to connect to each other, perhaps only when a failure has the job waiting. */
static inline uint32_t agreement_fan_out(uint32_t size)
{
    enum { LARGEST_FLAT = 2 * AGREEMENT_FAN_OUT };
    return size - 1 <= LARGEST_FLAT ? LARGEST_FLAT : AGREEMENT_FAN_OUT;
}

/* The size and the fan-out must be the same in every member. */
struct agreement_setup {
    uint32_t self, size;
    uint32_t fan_out; /* of the tree: 2 to AGREEMENT_FAN_OUT_LIMIT */
    bool one_host;    /* sends are usually certain, so it pays to try without acknowledgements */
    agreement_sender *send;
};

enum agreement_phase {
    AGREEMENT_IDLE,        /* `decision` is that of round `round - 1` */
    AGREEMENT_GATHERING,   /* waits for the children's contributions */
    AGREEMENT_CONTRIBUTED, /* waits for the proposal */
    AGREEMENT_PROPOSING,   /* waits for the children to accept it */
    AGREEMENT_ACCEPTED,    /* waits for the decision */
    AGREEMENT_CLOSED,      /* every member has all the decisions; destroy the machine */
};

struct agreement {
    struct agreement_setup setup;
    enum agreement_phase phase;
    uint32_t round; /* how many have been decided */
    struct agreement_value decision;
    /* The rest is the machine's. */
    struct agreement_view view;
    struct agreement_place place;
    bool view_changed, closing;
    bool holding;           /* `held` is a proposal of this round */
    bool tally_is_proposal; /* a held proposal has replaced the sum of the contributions */
    bool partner_served;    /* of two members: the other is certain to get this one's contribution */
    uint64_t own_flags;
    bool own_unacked_failure;
    struct agreement_value held, tally;
    uint64_t awaited; /* a bit for each child */
    struct agreement_deferred *kept;
};

void agreement_create(struct agreement *agreement, const struct agreement_setup *setup);
void agreement_destroy(struct agreement *agreement);

/* Begins the next round, in the phase AGREEMENT_IDLE. `unacked_failure`: a member whose termination was noted
 * has failed, and this one has not acknowledged that. */
void agreement_start(struct agreement *agreement, uint64_t flags, bool unacked_failure);
/* The bytes are aligned to 8. Malformed ones are ignored. */
void agreement_receive(struct agreement *agreement, uint32_t member, const void *bytes, size_t length);
/* Another member has terminated, by a failure or else by leaving. It may be repeated. Call agreement_advance
 * after the last of a batch. */
void agreement_note_termination(struct agreement *agreement, uint32_t member, bool failed);
void agreement_advance(struct agreement *agreement);

/* In the phase AGREEMENT_IDLE: this member will start no more rounds. When all have said so or terminated,
 * the phase becomes AGREEMENT_CLOSED. */
void agreement_close(struct agreement *agreement);
/* For a message whose machine does not exist. True if it is about closing, which shows that the machine was
 * destroyed; then send `reply` back unless its kind is 0. */
bool agreement_answer_closed(const void *bytes, size_t length, struct agreement_message *reply);

static inline bool agreement_is_running(const struct agreement *agreement)
{
    return agreement->phase != AGREEMENT_IDLE && agreement->phase != AGREEMENT_CLOSED;
}

/* The members for whose message the round is waiting. Returns how many. */
size_t agreement_awaited(const struct agreement *agreement, uint32_t members[AGREEMENT_FAN_OUT_LIMIT]);
