/* Watches each rank to its end, ends it when told to, and reports how it went. */
#pragma once

#include "launcher/agent/state.h"

void watch_release_world(struct local_world *world);
void watch_begin(struct child *child);
void watch_hear(struct child *child, const struct link_message *message);
/* Reports the exit and frees the child. */
void watch_report(struct child *child, struct exit_report report, const char *text);

void watch_signal(const struct child *child, int signal);
/* Ends it with its grace, unless it is leaving by its own decision. */
void watch_end(struct child *child, struct link_message ending, bool everyone);
/* A rank that is dumping core is not killed, and is reported as dead of its own signal. */
void watch_kill(struct child *child, enum exit_kind kind);
