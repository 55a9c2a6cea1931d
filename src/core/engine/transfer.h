/* A transfer: one send or one receive between two processes, on which point-to-point calls, collectives and
 * all else are built. It always completes: with success, or with an error when its peer terminates or its
 * context is revoked.
 *
 * The caller owns the memory, which may be on its stack, and keeps it and the datatype alive until the
 * request is complete. That may be so already when the starting call returns, and on_complete has then run.
 * Call with the global lock held. */
#pragma once

#include "core/datatype/datatype.h"
#include "core/engine/context.h"
#include "core/engine/engine_state.h"
#include "core/engine/process.h"
#include "core/engine/send_queue_item.h"
#include "core/progress/request.h"

struct envelope {
    struct context *context;
    struct process *peer; /* NULL in a receive from MPI_ANY_SOURCE */
    int source;           /* the sender's rank, in a send and in a receive */
    int tag;
};

struct buffer {
    void *address;
    MPI_Count count;
    struct datatype *datatype;
};

/* The first byte of a buffer whose datatype is dense. */
static inline char *buffer_start(const struct buffer *buffer)
{
    return (char *)((uintptr_t)buffer->address + (uintptr_t)buffer->datatype->true_lower_bound);
}

struct transfer;
struct unexpected;

typedef void transfer_sink(struct transfer *transfer, MPI_Count offset, const void *bytes, size_t length);

struct transfer {
    struct request request;
    /* The rest is the engine's. */
    struct envelope envelope;
    struct buffer buffer;
    struct match_entry entry;
    struct send_queue_item queue_item;
    MPI_Count buffer_bytes;
    MPI_Count length;                     /* of the message that a receive has matched */
    MPI_Count bytes_to_move, bytes_moved; /* of the payload */
    uint32_t id, remote_id;               /* its own, or 0, and that of its counterpart; see inflight.h */
    uint8_t stage;                        /* enum transfer_stage */
    bool synchronous; /* of a send: it is synchronous. Of a receive: the sender waits for a FIN */
    bool cancellable;
    int deferred_error; /* with which it completes once the channel has let go of the buffer */
    struct lane *lane;  /* whose channel uses its buffer, holds its frames, or brings its payload */
    struct channel_region region;
    transfer_sink *sink;  /* set by transfer_receive_into */
    uint64_t type_digest; /* of a send whose context has a verifier */
};

/* Where a context has one of these, every send is synchronous, and the answer that it waits for carries a
 * digest of the receive's datatype. The functions are called from inside the engine, and must not wait. */
struct send_verifier {
    /* Of the first `bytes` of any number of elements. */
    uint64_t (*digest)(const struct datatype *datatype, MPI_Count bytes);
    /* The digest is 0 if the receiver has no verifier, or the message is truncated. */
    void (*matched)(const struct transfer *send, uint64_t receive_digest);
    /* The receiver has closed the context, and the send cannot be cancelled. */
    void (*refused)(const struct transfer *send);
    /* A wait for the send has stalled, and no receive has matched it. */
    void (*stalled)(const struct transfer *send);
};

static inline struct engine *transfer_engine(const struct transfer *transfer)
{
    return transfer->envelope.context->engine;
}

/* The class of a transfer that no user sees. Others may borrow its functions. */
extern const struct request_class transfer_class;
int transfer_collect(struct request *request);
int transfer_diagnose(struct request *request);
void transfer_abandon_request(struct request *request, int error);
void transfer_describe(struct request *request, struct wait_description *description);
#define TRANSFER_FUNCTIONS \
    .describe = transfer_describe, .collect = transfer_collect, .abandon = transfer_abandon_request

/* Each needs transfer->request made (request_create with transfer_class, or a class of the caller's) or
 * restarted. */
void transfer_send(struct transfer *transfer, const struct envelope *envelope, const struct buffer *buffer,
                   bool synchronous);
/* A standard send whose buffer and datatype are not needed after the call. `copy` has room for the packed
 * message, and gets what cannot leave at once. */
void transfer_send_copy(struct transfer *transfer, const struct envelope *envelope,
                        const struct buffer *buffer, void *copy);
void transfer_receive(struct transfer *transfer, const struct envelope *envelope,
                      const struct buffer *buffer);
/* Receives at most `capacity` bytes by handing them to `sink` as they arrive, in order, straight from the
 * channel's memory. Pieces are cut anywhere but, if the sender's buffer allows, at multiples of 64 bytes. */
void transfer_receive_into(struct transfer *transfer, const struct envelope *envelope, MPI_Count capacity,
                           transfer_sink *sink);
/* Receives a message that unexpected_claim has set aside. */
void transfer_receive_message(struct transfer *transfer, struct context *context, struct unexpected *message,
                              const struct buffer *buffer);

/* What the caller will send to the same process next. A network may hold a short message back meanwhile, so
 * that it shares a system call. */
enum next_message {
    NEXT_MESSAGE_NONE,    /* so all that is held back leaves now */
    NEXT_MESSAGE_LATER,   /* another, in this call or a later one */
    NEXT_MESSAGE_AT_ONCE, /* another, in this call */
};
/* A standard transfer_send. */
void transfer_send_in_series(struct transfer *transfer, const struct envelope *envelope,
                             const struct buffer *buffer, enum next_message next);

/* Sends a small contiguous message if it can be out of this process's memory at once, with no transfer. */
bool transfer_send_now(const struct envelope *envelope, const void *bytes, size_t length);
/* Whether the message is small, and yet would have to wait for its receive. A poll may bring more credit. */
bool transfer_lacks_credit(const struct envelope *envelope, const struct buffer *buffer);
/* Sends, in place of a message, an error with which the matching receive completes. */
void transfer_send_error(const struct envelope *envelope, int error);

/* Asks that the transfer complete as cancelled, which it does unless it is matched first. Its request must
 * have been marked with transfer_allow_cancel after the start. */
void transfer_cancel(struct transfer *transfer);
static inline void transfer_allow_cancel(struct transfer *transfer)
{
    transfer->cancellable = true;
}
/* True while a receive waits for a message to match it. */
bool transfer_is_posted(const struct transfer *transfer);

/* Ends the transfer with this error: at once, or soon if a direct copy is under way. Harmless if it is
 * complete. */
void transfer_abandon(struct transfer *transfer, int error);
/* Fails every transfer of the context, now and later, whether or not it is open yet. */
void transfer_fail_context(struct engine *engine, uint64_t context_id, int error);

/* Adds what every transfer that is under way waits for. */
void transfers_describe(struct engine *engine, struct wait_description *description);

/* An incomplete send whose context has a verifier, or NULL. */
struct transfer *transfers_find_verified_send(struct engine *engine);

/* The rest is for the engine. */

/* Fails all that need the process, which is marked as terminated and whose lanes are closed. */
void transfers_fail_process(struct process *process);
/* Fails every transfer, once no lane is left. */
void transfers_fail_all(struct engine *engine, int error);
/* Closes the lane's channel. Its transfers go on waiting, until the peer's termination fails them. */
void transfers_close_channel(struct lane *lane);
