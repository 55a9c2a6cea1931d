#include "core/init/wait_report.h"

#include "core/engine/engine.h"
#include "core/engine/library_engine.h"
#include "core/engine/transfer.h"
#include "core/pmi/pmi.h"
#include "core/progress/progress.h"
#include "core/progress/progress_thread.h"
#include "core/progress/wait.h"
#include "core/runtime/global_lock.h"

#include <stdio.h>
#include <string.h>

static bool names_peer(const struct wait_node *node)
{
    return node->peer.world != 0 || node->kind == WAIT_MESSAGE;
}

static bool is_first_of_its_peer(const struct wait_description *description, size_t index)
{
    for (size_t i = 0; i < index; i++)
        if (names_peer(&description->nodes[i]) &&
            process_id_equal(description->nodes[i].peer, description->nodes[index].peer))
            return false;
    return true;
}

static void tell_from_inside(UNUSED struct work_item *work)
{
    enum { MAX_PEERS = 4 };
    if (progress_thread_is_current())
        return;
    struct wait_description description = {0};
    /* A program that tests in a loop is in no wait, but waits for its transfers all the same. */
    if (!wait_describe_all(library_progress, &description))
        transfers_describe(library_engine, &description);
    char text[400];
    size_t used = (size_t)snprintf(text, sizeof text, "is in %s", global_lock.call);
    int listed = 0;
    for (size_t i = 0; i < description.count && listed < MAX_PEERS; i++) {
        if (!names_peer(&description.nodes[i]) || !is_first_of_its_peer(&description, i))
            continue;
        const struct process *peer = process_find(library_engine, description.nodes[i].peer);
        used += (size_t)snprintf(text + used, sizeof text - used, "%s %s", listed++ ? "," : ", waiting for",
                                 peer ? process_name(peer) : "any rank");
    }
    wait_description_clear(&description);
    pmi_report_call(text);
}

/* The second answer, which replaces the first, comes only from a thread that waits in MPI. */
void wait_report_send(void)
{
    static struct work_item work = {.run = tell_from_inside};
    char text[128];
    snprintf(text, sizeof text, "is computing; its last call was %s", global_lock.call);
    pmi_report_call(text);
    progress_post(library_progress, &work);
}
