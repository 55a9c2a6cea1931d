/* Under --on-failure restart, fences a rank that stays stopped (RESTART-18). The heartbeats cannot find one
 * that is stopped before they begin, as in the middle of a restart, or whose peers are all stopped too. Only
 * the main thread may call this. */
#pragma once

/* Call at each AGENT_PING. None comes while the whole job is suspended, so that time does not count. */
void stop_detection_check(void);
