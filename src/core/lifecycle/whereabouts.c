#include "core/lifecycle/whereabouts.h"

#include "core/engine/engine.h"
#include "core/runtime/gate.h"
#include "core/runtime/home.h"
#include "core/runtime/progress.h"

#include <stdio.h>
#include <string.h>

static void tell(const char *text)
{
    home_tell((struct link_message){.type = LINK_CALL}, text, strlen(text));
}

static void tell_from_inside(UNUSED struct errand *errand)
{
    enum { MOST = 4 };
    const struct process *awaited[MOST];
    size_t count = engine_list_awaited(awaited, MOST);
    char text[400];
    if (progress_in_background())
        return;
    size_t used = (size_t)snprintf(text, sizeof text, "is in %s", gate.call);
    for (size_t i = 0; i < count; i++)
        used += (size_t)snprintf(text + used, sizeof text - used, "%s %s", i ? "," : ", waiting for",
                                 awaited[i] ? process_name(awaited[i]) : "any rank");
    tell(text);
}

/* The second answer, which replaces the first, comes only from a thread that waits in MPI. */
void whereabouts_tell(void)
{
    static struct errand errand = {.run = tell_from_inside};
    char text[128];
    snprintf(text, sizeof text, "is computing; its last call was %s", gate.call);
    tell(text);
    progress_post(&errand);
}
