#include "core/init/wait_report.h"

#include "core/engine/engine.h"
#include "core/pmi/launch_info.h"
#include "core/runtime/global_lock.h"
#include "core/runtime/progress.h"

#include <stdio.h>
#include <string.h>

static void tell(const char *text)
{
    home_tell((struct link_message){.type = LINK_CALL}, text, strlen(text));
}

static void tell_from_inside(UNUSED struct work_item *work)
{
    enum { MOST = 4 };
    const struct process *awaited[MOST];
    size_t count = engine_list_awaited(awaited, MOST);
    char text[400];
    if (progress_thread_is_current())
        return;
    size_t used = (size_t)snprintf(text, sizeof text, "is in %s", global_lock.call);
    for (size_t i = 0; i < count; i++)
        used += (size_t)snprintf(text + used, sizeof text - used, "%s %s", i ? "," : ", waiting for",
                                 awaited[i] ? process_name(awaited[i]) : "any rank");
    tell(text);
}

/* The second answer, which replaces the first, comes only from a thread that waits in MPI. */
void wait_report_send(void)
{
    static struct work_item work = {.run = tell_from_inside};
    char text[128];
    snprintf(text, sizeof text, "is computing; its last call was %s", global_lock.call);
    tell(text);
    progress_post(&work);
}
