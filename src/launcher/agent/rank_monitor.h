/* Monitors each rank of this host, terminates it on order, and reports its exit. */
#pragma once

#include "launcher/agent/agent_state.h"

void rank_monitor_release_world(struct local_world *world);
void rank_monitor_begin(struct local_rank *child);
void rank_monitor_on_message(struct local_rank *child, const struct link_message *message);
/* Reports the exit and frees the child. */
void rank_monitor_report_exit(struct local_rank *child, struct exit_report report, const char *text);

void rank_monitor_signal(const struct local_rank *child, int signal);
/* Terminates it with its grace, unless it is leaving by its own decision. */
void rank_monitor_terminate(struct local_rank *child, struct link_message order, bool reaches_all_connected);
/* A rank that is dumping core is not killed, and is reported as dead of its own signal. */
void rank_monitor_kill(struct local_rank *child, enum termination_cause cause);
