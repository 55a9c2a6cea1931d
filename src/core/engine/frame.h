/* What two engines say to each other. docs/messaging.md shows the exchanges. */
#pragma once

#include "transport/channel.h"

enum frame_kind {
    FRAME_EAGER,      /* an envelope, and the start of its payload; the rest may be attached */
    FRAME_DATA,       /* the next bytes of the payload that was begun last; no other frame comes between */
    FRAME_BREAK,      /* that payload ends early, with the error in `tag` */
    FRAME_RTS,        /* an envelope whose payload waits at the sender; the frame itself carries a region */
    FRAME_CTS,        /* send `length` bytes of offer `number` to the receive whose number is in `source` */
    FRAME_DATA_FIRST, /* the start of those `length` bytes, for the receive `number` */
    FRAME_FIN,        /* the send `number` is over, with the error in `tag` */
    FRAME_CANCEL,     /* drop the send `number` if it is unmatched */
    FRAME_WITHDRAW,   /* the offer `number` has failed with the error in `tag` */
    FRAME_CREDIT,
    FRAME_ACTIVE_MESSAGE, /* of the kind in `tag` */
    FRAME_QUERY,          /* answer when you are in MPI_Finalize */
    FRAME_FINALIZING,     /* repeats the query's `length`; `tag` is process_table_loss, the payload recent
                             failures */
    FRAME_GOODBYE,        /* nothing more follows on the channels that exist now */
};

enum frame_flag {
    FRAME_SYNCHRONOUS = 1, /* EAGER: answer with DONE */
    FRAME_ERROR = 2,       /* EAGER: `number` is an error that stands for the message */
    FRAME_CANCELLED = 4,   /* DONE */
    FRAME_REFUSED = 8,     /* DONE: the receiver has freed the communicator */
    FRAME_REGISTERED = 16, /* OFFER: the region may be fetched */
};

struct frame {
    uint8_t kind, flags;
    uint16_t credit; /* returned, in CREDIT_UNITs */
    uint32_t number;
    int32_t source, tag;
    uint64_t context;
    uint64_t length; /* of the whole payload */
};
_Static_assert(sizeof(struct frame) == FRAME_HEADER_BYTES, "a frame is what a channel carries as its header");

enum {
    EAGER_LIMIT = 64 * 1024, /* until there is a channel, which has its own */
    CREDIT_UNIT = 1024,
    CREDIT_PER_MESSAGE = 128, /* an eager message costs this and its length */
};
