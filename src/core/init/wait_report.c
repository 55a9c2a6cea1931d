#include "core/init/wait_report.h"

#include "base/rank_report_format.h"
#include "core/comm/comm.h"
#include "core/engine/library_engine.h"
#include "core/engine/unexpected_message.h"
#include "core/pmi/pmi.h"
#include "core/progress/progress_thread.h"
#include "core/progress/wait.h"
#include "core/runtime/global_lock.h"

#include <execinfo.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* The report is for a person, so it names only the first few of each. */
enum { MAX_PEERS = 4, MAX_NEEDS = 4, MAX_UNMATCHED = 3 };
enum { MAX_REPORT_BYTES = 6144, MAX_PHRASE_BYTES = MPI_MAX_OBJECT_NAME + 128 };

struct report {
    char text[MAX_REPORT_BYTES];
};

struct phrase {
    char text[MAX_PHRASE_BYTES];
};

static PRINTF_LIKE(2) void append(struct report *report, const char *format, ...)
{
    size_t used = strlen(report->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(report->text + used, sizeof report->text - used, format, arguments);
    va_end(arguments);
}

static PRINTF_LIKE(1) struct phrase phrase_format(const char *format, ...)
{
    struct phrase phrase;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(phrase.text, sizeof phrase.text, format, arguments);
    va_end(arguments);
    return phrase;
}

static struct phrase name_peer(struct process_id peer)
{
    if (!peer.world)
        return phrase_format("any rank");
    if (peer.world != library_engine->self->contact.id.world)
        return phrase_format("rank %" PRIu64 " of another world", peer.rank);
    return phrase_format("rank " REPORT_RANK_MARK "%" PRIu64, peer.rank);
}

static struct phrase name_tag(int tag)
{
    return tag == MPI_ANY_TAG ? phrase_format("any tag") : phrase_format("tag %d", tag);
}

/* The digits for one without a name are the same in all its members, and tell duplicates apart. */
static struct phrase name_comm(const struct comm *comm)
{
    unsigned digits = (unsigned)(comm->id >> 8) & 0xffffff;
    if (comm->internal)
        return phrase_format("the library's communicator #%06x (size %d)", digits, comm->size);
    if (!comm->name || !comm->name[0])
        return phrase_format("unnamed communicator #%06x (size %d)", digits, comm->size);
    struct phrase name = phrase_format("%s", comm->name);
    for (char *character = name.text; *character; character++)
        if ((unsigned char)*character < ' ')
            *character = '?';
    return name;
}

static const struct comm *find_comm(uint64_t context)
{
    for (const struct comm *comm = comm_all; comm; comm = comm->next)
        if (context == comm->id || context == comm_collective_id(comm->id) ||
            context == comm_partitioned_id(comm->id))
            return comm;
    return NULL;
}

/* The communicator if the node is a send or a receive of the application's own, whose tag it would know. */
static const struct comm *find_p2p_comm(const struct wait_node *node)
{
    bool is_transfer = node->kind == WAIT_MESSAGE || node->kind == WAIT_RECEIVE;
    const struct comm *comm = is_transfer ? find_comm(node->context) : NULL;
    return comm && !comm->internal && comm->id == node->context ? comm : NULL;
}

static void add_peers(struct report *report, const struct wait_description *description)
{
    struct process_id peers[MAX_PEERS];
    int count = 0;
    for (size_t i = 0; i < description->count && count < MAX_PEERS; i++) {
        const struct wait_node *node = &description->nodes[i];
        bool is_any_source = !node->peer.world && node->kind == WAIT_MESSAGE;
        bool is_new = node->peer.world || is_any_source;
        for (int earlier = 0; earlier < count; earlier++)
            is_new &= !process_id_equal(peers[earlier], node->peer);
        if (is_new)
            peers[count++] = node->peer;
    }
    if (!count)
        return;
    append(report, "%c", REPORT_LINE_PEERS);
    for (int i = 0; i < count; i++)
        append(report, "%s%s", i ? ", " : "", name_peer(peers[i]).text);
    append(report, "\n");
}

/* Empty for a node of which the call and the peers say all. */
static struct phrase describe_need(const struct wait_node *node)
{
    const struct comm *comm = find_p2p_comm(node);
    if (comm && node->kind == WAIT_MESSAGE)
        return phrase_format("needs a message from %s with %s on %s", name_peer(node->peer).text,
                             name_tag(node->tag).text, name_comm(comm).text);
    if (comm)
        return phrase_format("needs %s to receive its message with %s on %s", name_peer(node->peer).text,
                             name_tag(node->tag).text, name_comm(comm).text);
    comm = node->context ? find_comm(node->context) : NULL;
    if (comm)
        return phrase_format("waits on %s", name_comm(comm).text);
    if (node->kind == WAIT_CLIENT)
        return phrase_format("needs a process to connect to its port");
    if (node->kind == WAIT_OWN_THREAD)
        return phrase_format("needs another of its own threads to act");
    return (struct phrase){""};
}

static void add_needs(struct report *report, const struct wait_description *description)
{
    struct phrase needs[MAX_NEEDS];
    int count = 0;
    for (size_t i = 0; i < description->count; i++) {
        struct phrase need = describe_need(&description->nodes[i]);
        bool is_new = need.text[0] != '\0';
        for (int earlier = 0; earlier < count; earlier++)
            is_new &= strcmp(needs[earlier].text, need.text) != 0;
        if (!is_new)
            continue;
        if (count == MAX_NEEDS) {
            append(report, "%cand more\n", REPORT_LINE_NEED);
            return;
        }
        needs[count++] = need;
        append(report, "%c%s\n", REPORT_LINE_NEED, need.text);
    }
}

/* The one part of its envelope that keeps the message from matching the receive; NULL if there are several.
 */
static const char *find_only_difference(const struct wait_node *receive, const struct comm *comm,
                                        const struct unexpected *message)
{
    bool tag_differs = receive->tag != MPI_ANY_TAG && receive->tag != message->entry.tag;
    bool source_differs =
        receive->peer.world && !process_id_equal(receive->peer, message->sender->contact.id);
    bool comm_differs = receive->context != comm->id;
    if (tag_differs + source_differs + comm_differs != 1)
        return NULL;
    if (tag_differs)
        return "tag";
    return source_differs ? "source" : "communicator";
}

static void add_unmatched_messages(struct report *report, const struct wait_description *description)
{
    /* Each message is compared with each of these, and a rank may have a million of both. */
    const struct wait_node *receives[MAX_NEEDS];
    int receive_count = 0;
    for (size_t i = 0; i < description->count && receive_count < MAX_NEEDS; i++)
        if (description->nodes[i].kind == WAIT_MESSAGE && find_p2p_comm(&description->nodes[i]))
            receives[receive_count++] = &description->nodes[i];

    size_t count = 0;
    for (const struct comm *comm = comm_all; comm; comm = comm->next) {
        if (comm->internal)
            continue;
        for (struct match_entry *entry = comm->messages->unexpected.head; entry; entry = entry->next) {
            const struct unexpected *message = container_of(entry, struct unexpected, entry);
            const char *difference = NULL;
            for (int i = 0; i < receive_count && !difference; i++)
                difference = find_only_difference(receives[i], comm, message);
            if (difference && ++count <= MAX_UNMATCHED)
                append(report, "%chas an unmatched message from %s with tag %d on %s: the %s differs\n",
                       REPORT_LINE_UNMATCHED, name_peer(message->sender->contact.id).text, entry->tag,
                       name_comm(comm).text, difference);
        }
    }
    if (count > MAX_UNMATCHED)
        append(report, "%cand %zu more that nearly fit\n", REPORT_LINE_UNMATCHED, count - MAX_UNMATCHED);
}

/* The agent finds the source line from these. So a call need not note its caller, which would cost every
 * call something, and the line is known also where ptrace is forbidden. */
static void add_return_addresses(struct report *report)
{
    void *addresses[REPORT_MAX_RETURN_ADDRESSES];
    int count = backtrace(addresses, REPORT_MAX_RETURN_ADDRESSES);
    append(report, "%c", REPORT_LINE_RETURN_ADDRESSES);
    for (int i = 0; i < count; i++)
        append(report, " %" PRIxPTR, (uintptr_t)addresses[i]);
    append(report, "\n");
}

static void add_computing(struct report *report)
{
    append(report, "%cis computing; its last call was %s\n", REPORT_LINE_CALL, global_lock.call);
}

static void add_current_call(struct report *report)
{
    struct wait_description description = {0};
    bool is_in_wait = wait_describe_all(library_progress, &description);
    /* A program that tests in a loop is in no wait, but waits for its transfers all the same. */
    if (!is_in_wait)
        transfers_describe(library_engine, &description);
    append(report, "%cis in %s\n", REPORT_LINE_CALL, global_lock.call);
    add_peers(report, &description);
    add_needs(report, &description);
    add_unmatched_messages(report, &description);
    add_return_addresses(report);
    wait_description_clear(&description);
}

static void send_final_report(UNUSED struct work_item *work)
{
    struct report report = {""};
    /* That thread polls only while the application computes. */
    if (progress_thread_is_current())
        add_computing(&report);
    else
        add_current_call(&report);
    pmi_report_call(report.text);
}

/* The service thread cannot look at the engine, so it reports at once what little it knows. A thread that
 * polls in MPI then runs the work item, whose report replaces the first. */
void wait_report_send(void)
{
    static struct work_item work = {.run = send_final_report};
    struct report report = {""};
    bool is_in_call = global_lock.application_is_inside || library_progress->sleepers;
    if (is_in_call)
        append(&report, "%cis in %s\n", REPORT_LINE_CALL, global_lock.call);
    else
        add_computing(&report);
    append(&report, "%c\n", is_in_call ? REPORT_LINE_WILL_BE_REPLACED : REPORT_LINE_MAY_BE_REPLACED);
    pmi_report_call(report.text);
    progress_post(library_progress, &work);
}
