/* Serves AGENT_INSPECT. A child of the agent does the work, since debug information may be large, damaged or
 * on a slow file system, and the agent must go on answering pings. Only the main thread may call this. */
#pragma once

#include <stddef.h>

/* The payload is that of the message. An inspection that is still under way is given up. */
void inspection_start(int number, const char *payload, size_t bytes);
/* For when no rank is left. Ends the inspection that is under way, if any. The caller reaps its process. */
void inspection_cancel(void);
