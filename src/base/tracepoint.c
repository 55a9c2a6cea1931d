#include "base/tracepoint.h"

void (*trace_point_hook)(enum protocol_point point);
void (*trace_event_hook)(const struct event *event);

const char *point_name(enum protocol_point point)
{
    static const char *const names[POINT_COUNT] = {
        [POINT_MID_RENDEZVOUS] = "mid-rendezvous",
        [POINT_MID_COLLECTIVE] = "mid-collective",
        [POINT_MID_CONSTRUCTOR] = "mid-constructor",
        [POINT_MID_REVOKE] = "mid-revoke",
        [POINT_MID_AGREEMENT] = "mid-agreement",
        [POINT_MID_DECISION] = "mid-decision",
        [POINT_MID_SHRINK] = "mid-shrink",
        [POINT_MID_QUIT] = "mid-quit",
        [POINT_MID_FINALIZE] = "mid-finalize",
        [POINT_MID_SAVE] = "mid-save",
        [POINT_MID_COMMIT] = "mid-commit",
        [POINT_MID_RESTORE] = "mid-restore",
        [POINT_MID_FOLDER_WRITE] = "mid-folder-write",
    };
    return names[point];
}

const char *event_name(enum event_kind kind)
{
    static const char *const names[] = {
        [EVENT_SUSPECT] = "suspect",
        [EVENT_CLEAR] = "clear",
        [EVENT_LEARN_FAILURE] = "learn-failure",
        [EVENT_LEARN_TERMINATION] = "learn-ending",
        [EVENT_REVOKE] = "revoke",
        [EVENT_LEARN_REVOKE] = "learn-revoke",
        [EVENT_AGREE_START] = "agree-start",
        [EVENT_AGREE_DECIDE] = "agree-decide",
        [EVENT_SHRINK] = "shrink",
        [EVENT_QUIT] = "quit",
        [EVENT_ABORT] = "abort",
        [EVENT_INITIALIZED] = "initialized",
        [EVENT_FINALIZED] = "finalized",
        [EVENT_CALLED] = "called",
        [EVENT_PASSED] = "passed",
        [EVENT_WARNED] = "warned",
        [EVENT_CHECKPOINT_SAVED] = "saved",
        [EVENT_CHECKPOINT_RESTORED] = "restored",
    };
    return (size_t)kind < array_length(names) ? names[kind] : NULL;
}
