#include "base/tracepoint.h"

void (*trace_point_hook)(enum protocol_point point);
void (*trace_event_hook)(const struct event *event);
void (*trace_wildcard_hook)(void);
int (*trace_file_access_hook)(void);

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
        [EVENT_SAVE_START] = "save-start",
        [EVENT_RESTORE_START] = "restore-start",
        [EVENT_FLIP] = "flip",
        [EVENT_FILE_ERROR] = "file-error",
        [EVENT_POINT] = "point",
        [EVENT_POINTS_OMITTED] = "points-omitted",
        [EVENT_REACHED] = "reached",
    };
    return (size_t)kind < array_length(names) ? names[kind] : NULL;
}

bool program_point_is_valid(const char *name)
{
    size_t length = 0;
    for (; name[length]; length++) {
        unsigned char byte = (unsigned char)name[length];
        if (byte <= ' ' || byte == '\x7f' || byte == ':' || byte == ';')
            return false;
    }
    return length > 0 && length < PROGRAM_POINT_NAME_BYTES;
}
