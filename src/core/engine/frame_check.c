#include "core/engine/frame_check.h"

#include "core/engine/active_message.h"
#include "core/engine/context.h"

static const char *begin_payload(const struct frame *frame, size_t bytes, uint64_t max_length,
                                 uint64_t *payload_due)
{
    if (frame->length > max_length)
        return "it announced a payload that is too long";
    if (bytes > frame->length)
        return "it sent more bytes than it had announced";
    *payload_due = frame->length - bytes;
    return NULL;
}

static const char *continue_payload(size_t bytes, uint64_t *payload_due)
{
    if (bytes > *payload_due)
        return "it sent more bytes than it had announced";
    *payload_due -= bytes;
    return NULL;
}

static const char *check_rts(const struct frame *frame, size_t bytes)
{
    if (frame->length > INT64_MAX)
        return "it announced a payload that is too long";
    return bytes == sizeof(struct channel_region) ? NULL : "it sent an offer of the wrong size";
}

const char *frame_check(const struct frame *frame, size_t bytes, uint64_t *payload_due)
{
    if (*payload_due && frame->kind != FRAME_DATA && frame->kind != FRAME_DATA_ABORT)
        return "it sent another frame in the middle of a payload";
    if ((frame->kind == FRAME_EAGER || frame->kind == FRAME_RTS) && !frame_has_valid_envelope(frame))
        return "it sent a message with a source or a tag that is not valid";
    switch ((enum frame_kind)frame->kind) {
    case FRAME_EAGER:
        return begin_payload(frame, bytes, CHANNEL_MAX_EAGER_LIMIT, payload_due);
    case FRAME_DATA_FIRST:
        return begin_payload(frame, bytes, INT64_MAX, payload_due);
    case FRAME_ACTIVE_MESSAGE:
        if (frame->active_message.kind < 0 || frame->active_message.kind >= AM_KINDS)
            return "it sent a notice of an unknown kind";
        return begin_payload(frame, bytes, INT64_MAX, payload_due);
    case FRAME_DATA:
        return continue_payload(bytes, payload_due);
    case FRAME_RTS:
        return check_rts(frame, bytes);
    case FRAME_FINALIZE_ANSWER:
        return bytes % sizeof(struct context_failure) ? "it sent a list of failures of the wrong size" : NULL;
    case FRAME_DATA_ABORT:
        *payload_due = 0;
        return frame->data_abort.error ? NULL : "it broke off a payload without an error";
    case FRAME_CTS:
    case FRAME_FIN:
    case FRAME_CANCEL:
    case FRAME_RTS_ABORT:
    case FRAME_CREDIT:
    case FRAME_FINALIZE_QUERY:
    case FRAME_DISCONNECT:
    case FRAME_SLOT_SUBSCRIBE:
    case FRAME_SLOT_GRANT:
    case FRAME_SLOT_WAKE:
    case FRAME_SLOT_SWEEP:
        return bytes ? "it sent a payload with a frame that has none" : NULL;
    }
    return "it sent a frame of an unknown kind";
}
