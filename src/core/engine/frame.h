/* What two engines send to each other. docs/messaging.md has a diagram of each protocol. */
#pragma once

#include "transport/channel.h"

enum frame_kind {
    FRAME_EAGER,      /* an envelope and the start of its payload; the rest follows zero-copy or in DATA */
    FRAME_DATA,       /* the next bytes of the payload that was begun last; no other frame comes between */
    FRAME_DATA_ABORT, /* that payload ends early, because its send has failed */
    FRAME_RTS, /* request to send: an envelope whose payload waits at the sender; it carries a region */
    FRAME_CTS, /* clear to send: the receiver asks for `length` bytes of that payload in frames */
    FRAME_DATA_FIRST, /* the start of those bytes */
    FRAME_FIN,        /* the receiver is done with a rendezvous or a synchronous send */
    FRAME_CANCEL,     /* drop the message if it is unmatched */
    FRAME_RTS_ABORT,  /* the send has failed before its payload began to move */
    FRAME_CREDIT,     /* only returns credit */
    FRAME_ACTIVE_MESSAGE,
    FRAME_FINALIZE_QUERY,  /* answer when you are in MPI_Finalize */
    FRAME_FINALIZE_ANSWER, /* its payload is an array of struct context_failure */
    FRAME_DISCONNECT,      /* nothing more follows on the channels that exist now */
    FRAME_SLOT_SUBSCRIBE,  /* let me read your slots; see slot_writer.h */
    FRAME_SLOT_GRANT,      /* the answer */
    FRAME_SLOT_WAKE,       /* I have published something since you asked to be woken */
    FRAME_SLOT_SWEEP,      /* give back the slots that you will never read */
};

enum frame_flag {
    FRAME_SYNCHRONOUS = 1, /* EAGER: answer with FIN */
    FRAME_ERROR = 2,       /* EAGER: message_error stands in for the message */
    FRAME_CANCELLED = 4,   /* FIN: the answer to CANCEL */
    FRAME_REFUSED = 8,     /* FIN: the receiver has freed the communicator */
    FRAME_REGISTERED = 16, /* RTS: the receiver may get the payload from the region */
};

struct frame {
    uint8_t kind, flags;
    uint16_t credit; /* returned, in CREDIT_UNITs; any kind may carry some */
    union {
        uint32_t send_id;      /* synchronous EAGER, RTS, CTS, FIN, CANCEL and RTS_ABORT; see inflight.h */
        int32_t message_error; /* EAGER with FRAME_ERROR */
    };
    union {
        struct { /* the envelope of EAGER and RTS */
            int32_t source, tag;
            uint64_t context;
        };
        struct {
            uint32_t receive_id;
            uint64_t type_digest; /* of the receive, for a send_verifier; else 0 */
        } cts;
        struct {
            uint32_t receive_id;
            int32_t source; /* as in the RTS; only for injected faults */
        } data_first;
        struct {
            int32_t error;
            uint64_t type_digest; /* as in a CTS */
        } fin;
        struct {
            int32_t error;
        } data_abort;
        struct {
            uint64_t context;
        } cancel;
        struct {
            int32_t error;
            uint64_t context;
        } rts_abort;
        struct {
            int32_t kind; /* enum am_kind */
        } active_message;
        struct {
            uint64_t awaiting_sends; /* see struct finalize_query */
        } finalize_query;
        struct {
            uint64_t awaiting_sends; /* repeated from the query */
            int32_t loss_error;      /* the answerer's process_table_loss_error */
        } finalize_answer;
        struct {
            uint32_t number; /* of the reader, in the sender's slot area */
        } slot_grant;
    };
    uint64_t length; /* of the whole payload: EAGER, RTS, CTS, DATA_FIRST and ACTIVE_MESSAGE */
};
_Static_assert(sizeof(struct frame) == FRAME_HEADER_BYTES, "a frame is what a channel carries as its header");

enum {
    DEFAULT_EAGER_LIMIT = 64 * 1024, /* until there is a channel, which has its own */
    CREDIT_UNIT = 1024,
    CREDIT_PER_MESSAGE = 128, /* an eager message costs this and its length */
};

/* Whether the send of this EAGER or RTS stays incomplete until the receiver answers. */
static inline bool frame_needs_answer(const struct frame *frame)
{
    return frame->kind == FRAME_RTS || (frame->flags & FRAME_SYNCHRONOUS);
}
