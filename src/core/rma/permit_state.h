/* What a window and its members' records hold for lock_permit.h. */
#pragma once

#include "core/progress/progress.h"

enum permit_kind { PERMIT_EXCLUSIVE, PERMIT_LOCK_ALL, PERMIT_KINDS };
/* Which members a question or a report is about: the subtree of the one that answers, or all. */
enum permit_scope { SCOPE_SUBTREE, SCOPE_WINDOW, PERMIT_SCOPES };

/* Start it with a count of 1. */
struct permits {
    enum permit_kind kind;
    int count;        /* those from the parent that are not returned. The root always has one */
    bool is_recalled; /* they go back once nobody in the subtree uses them, and serve no new request */
    bool is_requested[PERMIT_KINDS];                     /* from the parent */
    bool is_wanted[PERMIT_KINDS], is_used[PERMIT_KINDS]; /* by this process itself */

    /* At the root, while it recalls. */
    int64_t hold_back; /* for how long requests of the recalled kind were last held back, or 0 */
    int64_t admits_until;
    struct timer hold_back_timer;

    bool reports_own_use; /* it has kept another waiting for long enough */
    struct timer report_timer;
};

/* Start it with a count of 1. */
struct member_permits {
    /* If the member is a child. */
    int count;
    bool is_recalled;
    bool is_wanted[PERMIT_KINDS];

    /* After a termination. */
    bool is_asked[PERMIT_SCOPES], is_clear[PERMIT_SCOPES]; /* this process asks */
    bool awaits_answer[PERMIT_SCOPES];                     /* the member asks */

    /* Each is a rank plus one, or 0: as last reported by the member, and to it. */
    int reported_holder[PERMIT_SCOPES], told_holder[PERMIT_SCOPES];
};
