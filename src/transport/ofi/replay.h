/* Makes an ordered stream without gaps out of packets that the network may lose, repeat or reorder. It is the
 * same for both kinds of endpoint, and has no I/O and no clock.
 *
 * The sender numbers its packets, and keeps each until it is acknowledged. It never sends one again on a
 * guess. When it suspects a loss it sends a probe, and the answer acknowledges all that came before the
 * probe. What is then left is replayed. So a peer that is merely stopped gets nothing twice.
 *
 * The caller owns the packets. Calls for one sender or receiver come from one thread at a time. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct replay_packet {
    uint32_t sequence;
    uint32_t bytes; /* what it counts for in the window */
    struct replay_packet *prev, *next;
};

/* Sequence numbers wrap around. */
static inline bool sequence_precedes(uint32_t a, uint32_t b)
{
    return (int32_t)(a - b) < 0;
}

/* Start it zeroed but for the first three. */
struct replay_sender {
    size_t window_bytes;
    uint32_t window_packets;
    bool asks_only_when_full;           /* so that nothing is on its way when the acknowledgement comes */
    struct replay_packet *kept;         /* oldest first */
    struct replay_packet *next_to_send; /* one of those, or NULL */
    size_t kept_bytes;
    uint32_t acknowledged; /* the sequence number of the oldest that is kept */
    uint32_t sent_end;     /* of the first that has never been sent */
    uint32_t end;          /* of the next to be appended */
    size_t unasked_bytes;  /* sent since a packet last asked for an acknowledgement */
    uint32_t unasked_packets;
    uint32_t next_probe;
    uint32_t first_valid_probe; /* the answers to earlier ones are out of date */
    uint32_t probed_end;        /* all before it was sent before that probe */
    bool is_suspended;          /* a loss is suspected, and nothing is sent until a probe is answered */
};

static inline bool replay_has_room(const struct replay_sender *sender)
{
    return sender->kept_bytes < sender->window_bytes &&
           sender->end - sender->acknowledged < sender->window_packets;
}

static inline bool replay_awaits_ack(const struct replay_sender *sender)
{
    return sender->acknowledged != sender->sent_end || sender->is_suspended;
}

static inline bool replay_is_probing(const struct replay_sender *sender)
{
    return sender->first_valid_probe != sender->next_probe;
}

/* NULL if there is nothing to send now. */
static inline struct replay_packet *replay_next(const struct replay_sender *sender)
{
    return sender->is_suspended ? NULL : sender->next_to_send;
}

/* Numbers the packet and keeps it. The window is the caller's to respect. */
void replay_append(struct replay_sender *sender, struct replay_packet *packet, uint32_t bytes);
/* Whether the next packet should ask for an acknowledgement, so that the window does not fill up. */
bool replay_should_ask(const struct replay_sender *sender);
/* The next packet has been handed to the network. */
void replay_note_sent(struct replay_sender *sender, bool has_asked);
/* Puts a copy in the place of a packet that the network has not given back. */
void replay_replace(struct replay_sender *sender, struct replay_packet *packet, struct replay_packet *copy);

/* False if it acknowledges what was never sent. */
static inline bool replay_is_valid_ack(const struct replay_sender *sender, uint32_t ack)
{
    return !sequence_precedes(sender->sent_end, ack);
}

/* Gives back the oldest packet if it is before `ack`; or NULL. */
struct replay_packet *replay_release(struct replay_sender *sender, uint32_t ack);

/* Some of what was sent may be lost. Send a probe after this. */
void replay_suspend(struct replay_sender *sender);
/* Returns the number for a probe that is about to be sent. */
uint32_t replay_probe(struct replay_sender *sender);
/* Release what the answer acknowledges first. True if the rest is to be sent again. */
bool replay_on_answer(struct replay_sender *sender, uint32_t probe);

/* Start it zeroed. */
struct replay_receiver {
    uint32_t expected; /* which is also the acknowledgement to send */
    unsigned held_count;
    struct replay_packet *held; /* those that came early, in order */
};

enum { REPLAY_HELD_LIMIT = 32 };

/* For a packet that is not the expected one. False if it is of no use or there is no room: drop it. */
bool replay_hold(struct replay_receiver *receiver, struct replay_packet *packet, uint32_t sequence);
/* The expected packet has been taken in. Returns the next, if that is held already. */
struct replay_packet *replay_advance(struct replay_receiver *receiver);
