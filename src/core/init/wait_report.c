#include "core/init/wait_report.h"

#include "core/engine/library_engine.h"
#include "core/engine/process.h"
#include "core/engine/transfer.h"
#include "core/pmi/pmi.h"
#include "core/progress/progress_thread.h"
#include "core/progress/wait.h"
#include "core/runtime/global_lock.h"

#include <stdio.h>
#include <string.h>

/* The line is for a person, so it names only the first few. */
enum { MAX_PEERS = 4, MAX_TEXT_BYTES = 400 };

struct awaited_peers {
    struct process_id ids[MAX_PEERS]; /* world 0 stands for MPI_ANY_SOURCE */
    int count;
};

static void add_peer(struct awaited_peers *peers, struct process_id id)
{
    for (int i = 0; i < peers->count; i++)
        if (process_id_equal(peers->ids[i], id))
            return;
    if (peers->count < MAX_PEERS)
        peers->ids[peers->count++] = id;
}

static struct awaited_peers find_awaited_peers(void)
{
    struct wait_description description = {0};
    bool is_in_wait = wait_describe_all(library_progress, &description);
    /* A program that tests in a loop is in no wait, but waits for its transfers all the same. */
    if (!is_in_wait)
        transfers_describe(library_engine, &description);
    struct awaited_peers peers = {0};
    for (size_t i = 0; i < description.count; i++) {
        const struct wait_node *node = &description.nodes[i];
        bool has_peer = node->peer.world != 0;
        bool is_any_source = !has_peer && node->kind == WAIT_MESSAGE;
        if (has_peer || is_any_source)
            add_peer(&peers, node->peer);
    }
    wait_description_clear(&description);
    return peers;
}

static void append(char text[MAX_TEXT_BYTES], const char *separator, const char *words)
{
    size_t used = strlen(text);
    snprintf(text + used, MAX_TEXT_BYTES - used, "%s%s", separator, words);
}

/* As in "is in MPI_Waitall, waiting for rank 1, rank 2". */
static void report_current_call(UNUSED struct work_item *work)
{
    /* That thread runs while the application computes, so the first report was right. */
    if (progress_thread_is_current())
        return;
    char text[MAX_TEXT_BYTES] = "";
    append(text, "is in ", global_lock.call);
    struct awaited_peers peers = find_awaited_peers();
    for (int i = 0; i < peers.count; i++) {
        const struct process *peer = process_find(library_engine, peers.ids[i]);
        const char *separator = i == 0 ? ", waiting for " : ", ";
        append(text, separator, peer ? process_name(peer) : "any rank");
    }
    pmi_report_call(text);
}

/* The service thread cannot look at the engine, so it reports at once that the application computes. If a
 * thread is polling in MPI after all, that thread runs the work item, whose report replaces the first. */
void wait_report_send(void)
{
    static struct work_item work = {.run = report_current_call};
    char text[MAX_TEXT_BYTES] = "";
    append(text, "is computing; its last call was ", global_lock.call);
    pmi_report_call(text);
    progress_post(library_progress, &work);
}
