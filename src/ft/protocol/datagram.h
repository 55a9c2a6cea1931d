/* What the control planes of two processes send to each other. The structures have no padding, and travel as
 * they are. spec/detection.md describes the exchanges. */
#pragma once

#include "ft/protocol/member.h"

#include <stddef.h>

enum fact_kind {
    FACT_TERMINATED = 1, /* the ranks have terminated for the cause in `code` */
    FACT_SCOPE, /* `origin` terminates the ranks, or with world 0 everyone; `number` more of its ranges follow
                 */
    /* The context in `world` is revoked. If `code` is a cause, `origin` had failed of it before. */
    FACT_REVOKE,
    FACT_ENTERED,   /* every rank of the world waits in MPI_Finalize or has terminated */
    FACT_CONNECTED, /* `origin` waits in MPI_Finalize, and is connected to the ranks */
    FACT_KINDS,
};

/* Something that stays true, so that it may be sent any number of times. */
struct fact {
    uint16_t kind, code;
    int32_t status;
    struct process_id origin;
    uint64_t world;
    uint32_t first, end;
    uint32_t number;
    uint32_t lifetime; /* in milliseconds, or 0 for ever. All that comes before it identifies the fact */
};

enum datagram_kind {
    DATAGRAM_PING = 1,     /* `value` is the sender's time, and `subject` the process for which it asks */
    DATAGRAM_PING_REQ,     /* ping `subject` for me */
    DATAGRAM_FACTS,        /* `value` numbers the last of them */
    DATAGRAM_QUORUM_PING,  /* who is there? `value` is the time at which the round began */
    DATAGRAM_VOTE_REQUEST, /* may I declare the silent ones failed? `value` is the sender's time */
    DATAGRAM_NO_QUORUM,    /* I have found no majority: look for your own */
    DATAGRAM_READY,        /* I and all below me in the tree wait in MPI_Finalize */
    DATAGRAM_BROKEN,       /* our data connection has broken */
    DATAGRAM_POLLING,      /* `value` is an enum polling_step */
    DATAGRAM_INDIRECT_ACK, /* `subject` has answered your ping of the time in `value` */
    /* The claim of the communicator whose context is `value`. */
    DATAGRAM_CLAIM_REQUEST, /* grant it to me, if nobody holds it or `subject` does */
    DATAGRAM_CLAIM_QUERY,   /* have you won it? If not, accept no grant from an arbiter before `subject` */
    /* Answers, which repeat `value` and `subject`. They go back to where the question came from, under its
     * key, so they need no knowledge of the asker. */
    DATAGRAM_ACK,
    DATAGRAM_FACTS_ACK,
    DATAGRAM_QUORUM_ACK,
    DATAGRAM_VOTE,
    DATAGRAM_READY_ACK,
    DATAGRAM_YIELD, /* of the two ends of the broken connection, you are the one to fail */
    DATAGRAM_FENCED,
    DATAGRAM_CLAIM_HOLDER, /* `subject` is not repeated, but is the process that now holds the claim */
    DATAGRAM_CLAIM_STATE,
    DATAGRAM_KINDS,
};

/* Tells a data connection that does not deliver from a peer that does not read it. */
enum polling_step {
    POLLING_QUERY,  /* our data connection is silent: do you poll it? */
    POLLING_ANSWER, /* I do */
};

enum datagram_flag {
    DATAGRAM_LEAVING = 1,       /* the sender needs no more news */
    DATAGRAM_CREDIBLE = 2,      /* QUORUM_PING: the sender gets answers, so no second round is needed */
    DATAGRAM_DISCONNECTING = 4, /* FACTS: the sender is disconnecting from the receiver, or has done so */
    DATAGRAM_WINNER = 8,        /* CLAIM_STATE: the sender has won the claim */
};

enum { DATAGRAM_FACT_LIMIT = 24 }; /* keeps it within one Ethernet frame */

struct datagram {
    uint16_t kind, flags;
    uint32_t fact_count;
    struct process_id from, to, subject;
    int64_t value;
    struct fact facts[DATAGRAM_FACT_LIMIT];
};

static inline size_t datagram_bytes(const struct datagram *datagram)
{
    return offsetof(struct datagram, facts) + datagram->fact_count * sizeof(struct fact);
}

static inline bool datagram_is_answer(const struct datagram *datagram)
{
    return datagram->kind >= DATAGRAM_ACK;
}
