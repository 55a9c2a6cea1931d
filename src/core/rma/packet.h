/* The packets of one-sided communication, which travel as active messages. Those between two processes arrive
 * in order, so the reply to one confirms all that came before. Call with the global lock held.
 *
 * The data of a long put, get or accumulation do not travel in its packet, but in a message of the engine's,
 * which is not copied on the way where the channel can avoid that. Each such packet leads to exactly one send
 * and one receive, in the order of the packets, so the messages need no numbers. */
#pragma once

#include "core/rma/local_operation.h"

struct window;
struct window_member;

enum packet_kind {
    /* Operations. One that fetches is answered by PACKET_DATA. */
    PACKET_PUT = RMA_PUT,
    PACKET_GET = RMA_GET,
    PACKET_ACCUMULATE = RMA_ACCUMULATE,
    PACKET_SWAP = RMA_COMPARE_AND_SWAP,
    /* These two are answered by PACKET_DONE. */
    PACKET_FLUSH, /* value: 1 if the message of the operation before it follows at once */
    PACKET_UNLOCK,
    PACKET_LOCK,         /* value: the type. It is answered by PACKET_LOCK_GRANTED or PACKET_LOCK_REFUSED */
    PACKET_ASK_RECEIPT,  /* length: the bytes to confirm */
    PACKET_ABANDON_LOCK, /* the sender frees the window with the lock held */
    PACKET_WATCH,        /* asks for PACKET_FREED, should it come to that */
    PACKET_POST,
    PACKET_COMPLETE,
    PACKET_FENCE,
    /* Those of lock_permit.h. They wait for no other packet. */
    PACKET_PERMIT_REQUEST, /* value: the kind */
    PACKET_PERMIT_GRANT,   /* value: the kind; count: 1 if it is recalled already */
    PACKET_PERMIT_RECALL,
    PACKET_PERMIT_RETURN, /* count: how many */
    PACKET_PERMIT_HOLDER, /* value: the scope; address: a rank plus one, or 0 */
    PACKET_ASK_IF_CLEAR,  /* value: the scope */
    PACKET_CLEAR,         /* the same */
    /* Replies. */
    PACKET_DONE,         /* value: an error of the operations before */
    PACKET_LOCK_GRANTED, /* value: MPI_ERR_RMA_SYNC if the sender held the lock already */
    PACKET_LOCK_REFUSED, /* value: the error; address: the rank that never released the lock */
    PACKET_LOCK_HOLDERS, /* to a waiter; count: how many ranks follow, each an int32_t */
    PACKET_DATA,         /* value: an error, in which case no data follow */
    PACKET_RECEIPT,      /* length: as was asked */
    PACKET_WAKE,         /* only ends a sleep, so it is never answered either */
    PACKET_FREED,        /* the sender no longer has the window, nor knows its rank in it */
    PACKET_KINDS,
    PACKET_FIRST_OF_PERMITS = PACKET_PERMIT_REQUEST,
    PACKET_FIRST_REPLY = PACKET_DONE,
};

/* An operation's target datatype follows, unless it is predefined, and then its operand. */
struct packet {
    uint64_t window;
    int16_t kind;
    uint8_t has_message;    /* of an operation: no operand follows, and it has no fragments */
    uint8_t has_locked_all; /* of an operation: its origin holds a shared lock, until PACKET_UNLOCK */
    int32_t rank;           /* of the sender */
    int32_t value;          /* of an accumulation: the handle of its operation */
    int32_t basic;          /* the handle of a predefined target datatype, or 0 */
    uint64_t fetch;         /* the number for the reply, or 0 for none */
    uint64_t address;       /* of an operation: its displacement, in the target's unit */
    uint64_t lower_bound;   /* in bytes, of a dense datatype for which `basic` stands */
    uint64_t count;
    uint64_t offset, length; /* of this fragment, in the packed form */
    uint64_t datatype_bytes;
};

/* A packet whose fields from `fetch` on are 0 travels without them. In shared memory it then takes one cache
 * line. */
enum { SHORT_PACKET_BYTES = offsetof(struct packet, fetch) };

/* A long operation goes in fragments. Each repeats the datatype, so they grow with its description. */
static inline size_t packet_max_fragment(size_t datatype_bytes)
{
    return (size_t)256 * 1024 + 4 * datatype_bytes;
}

/* Fills in the window and the rank. */
void packet_send_in_place(struct window_member *to, struct packet *packet, const void *body, size_t bytes);

/* It is inline so that the packet is not copied: wide loads of fields that were just stored would stall. */
static ALWAYS_INLINE void packet_send(struct window_member *to, struct packet packet, const void *body,
                                      size_t bytes)
{
    packet_send_in_place(to, &packet, body, bytes);
}

/* The tags of the messages, on the window's context. */
enum { TAG_TO_TARGET, TAG_TO_ORIGIN };
struct envelope packet_outgoing_envelope(const struct window_member *to, int tag);
struct envelope packet_incoming_envelope(const struct window_member *from, int tag);

/* Checks what can be checked of `bytes` from a peer without knowing more of the window than its number of
 * ranks: the kind, the rank, the handles, and that the lengths match the bytes that came. */
bool packet_is_well_formed(const struct packet *packet, size_t bytes, int ranks);
/* Whether the fragment of a well-formed operation lies within its target buffer, which has this datatype. */
bool packet_fits_datatype(const struct packet *packet, const struct datatype *datatype);
