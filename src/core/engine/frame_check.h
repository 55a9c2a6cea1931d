/* Checks a frame from a peer before anything is done with it, so that the rest of the engine can trust its
 * lengths. A frame's source is only matched and reported, never used as an index. Any thread may call this.
 */
#pragma once

#include "base/compiler.h"
#include "core/engine/frame.h"

#include <mpi.h>

static inline bool frame_has_valid_envelope(const struct frame *frame)
{
    return frame->source >= 0 && frame->tag != MPI_ANY_TAG;
}

/* The same answer as frame_check, for the frame that nearly all are. */
static inline bool frame_is_valid_eager(const struct frame *frame, size_t bytes, uint64_t payload_due)
{
    return !payload_due && bytes <= frame->length && frame->length <= CHANNEL_MAX_EAGER_LIMIT &&
           frame_has_valid_envelope(frame);
}

/* Returns NULL, or what is wrong with the frame and its `bytes` of payload. `payload_due` is how many bytes
 * must still come in FRAME_DATA on this channel; a valid frame updates it. */
const char *frame_check(const struct frame *frame, size_t bytes, uint64_t *payload_due);
