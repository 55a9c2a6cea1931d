#include "base/tracepoint.h"

void (*trace_point_hook)(enum protocol_point point);
void (*trace_event_hook)(const struct event *event);

const char *point_name(enum protocol_point point)
{
    static const char *const names[POINT_COUNT] = {"mid-rendezvous", "mid-collective", "mid-constructor",
                                                   "mid-revoke",     "mid-agreement",  "mid-decision",
                                                   "mid-shrink",     "mid-quit",       "mid-finalize"};
    return names[point];
}

const char *event_name(enum event_kind kind)
{
    static const char *const names[] = {"suspect",   "clear",        "learn-failure", "learn-ending",
                                        "revoke",    "learn-revoke", "agree-start",   "agree-decide",
                                        "shrink",    "quit",         "abort",         "initialized",
                                        "finalized", "called",       "passed"};
    return (size_t)kind < array_length(names) ? names[kind] : NULL;
}
