/* Gives the job's signals to the ranks of this host, once each (spec/preemption.md). A signal that the agent
 * gets itself goes to the front end, which decides for all hosts. Only the main thread may call these. */
#pragma once

#include "launcher/agent/agent_state.h"

/* Call when the event loop has started. */
void rank_signals_catch(void);
/* Call when the settings have been loaded, and before any rank is started. */
void rank_signals_start_sentinel(void);

/* It counts as one to the agent, unless the agent has got it too. */
void rank_signals_on_signal_to_watchdog(int signal);

/* AGENT_FORWARD_SIGNAL */
void rank_signals_forward(int signal);
/* AGENT_WARN */
void rank_signals_warn(int signal);
/* The rank can be sent messages from now on, and may have missed a warning. */
void rank_signals_on_initialized(struct local_rank *child);
