/* The fault `flip`: one bit of the next payload that the application sends is inverted on its way. The
 * sender's buffer stays as it is. */
#pragma once

#include "base/fault.h"
#include "core/engine/frame.h"

/* The fault has fired here, for the time that `firing` numbers. Any thread may call. */
void payload_flip_arm(const struct fault *fault, int index, uint64_t firing);

/* One for each channel. Start it zeroed. */
struct payload_flip {
    bool is_due;           /* in the payload that is being sent */
    uint64_t spared_bytes; /* the library's own, at the start of that payload */
    uint64_t bit;          /* from the end of those */
    uint64_t bytes_passed;
};

/* Call for each frame to the peer, in order, with the global lock held. */
void payload_flip_apply(struct payload_flip *flip, struct process_id peer, const struct frame_space *frame);
