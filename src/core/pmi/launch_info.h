/* Where this process is and who started it. Lifecycle fills it in once, before other threads start. */
#pragma once

#include "base/agent_link.h"

enum starter { STARTED_ALONE, STARTED_BY_MPIEXEC, STARTED_BY_PMIX };

struct home {
    enum starter starter;
    int link; /* negative unless mpiexec started it */
    struct link_welcome welcome;
};

extern struct home home;

/* Any thread may call it. Does nothing without a link. */
static inline void home_tell(struct link_message message, const void *payload, size_t bytes)
{
    if (home.link >= 0)
        link_send(home.link, message, payload, bytes);
}
