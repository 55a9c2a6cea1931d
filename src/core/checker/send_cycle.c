#include "core/checker/send_cycle.h"

#include "core/checker/finding.h"
#include "core/engine/inflight.h"
#include "core/engine/library_engine.h"
#include "core/engine/unexpected_message.h"
#include "core/runtime/global_lock.h"

#include <string.h>

struct probe {
    struct process_id origin;
    uint64_t context; /* of the send that the probe follows */
    uint32_t send_id; /* the same */
    uint32_t origin_send_id;
    uint64_t hops;
};

/* The latest send without whose completion this process could post no receive. */
static struct {
    uint32_t id;
    struct process_id destination;
    const char *call;
} blocking_send;

/* NULL once it has been matched. */
static const struct transfer *find_blocking_send(void)
{
    const struct process *destination = process_find(library_engine, blocking_send.destination);
    const struct transfer *send = destination ? inflight_find(blocking_send.id, destination) : NULL;
    return send && send->stage == STAGE_AWAITING_MATCH ? send : NULL;
}

/* Not MPI_Waitany, for example, which another request may end. */
static bool waits_for_each_send(const char *call)
{
    return strncmp(call, "MPI_Send", strlen("MPI_Send")) == 0 ||
           strncmp(call, "MPI_Rsend", strlen("MPI_Rsend")) == 0 || strcmp(call, "MPI_Wait") == 0 ||
           strcmp(call, "MPI_Waitall") == 0;
}

static void send_probe(struct probe probe, const struct transfer *send)
{
    probe.context = send->envelope.context->id;
    probe.send_id = send->id;
    probe.hops++;
    am_send(send->envelope.peer, AM_SEND_CYCLE, &probe, sizeof probe, NULL, 0);
}

void send_cycle_on_stall(const struct transfer *send)
{
    bool other_threads_may_receive = global_lock_is_mutex();
    if (other_threads_may_receive || send->id == blocking_send.id || !waits_for_each_send(global_lock.call))
        return;
    blocking_send.id = send->id;
    blocking_send.destination = send->envelope.peer->contact.id;
    blocking_send.call = global_lock.call;
    send_probe((struct probe){.origin = library_engine->self->contact.id, .origin_send_id = send->id}, send);
}

static const struct unexpected *find_unmatched(const struct process *sender, const struct probe *probe)
{
    const struct context *context = context_find(library_engine, probe->context);
    for (struct match_entry *entry = context ? context->unexpected.head : NULL; entry; entry = entry->next) {
        const struct unexpected *message = container_of(entry, struct unexpected, entry);
        if (message->sender == sender && message->frame.send_id == probe->send_id)
            return message;
    }
    return NULL;
}

static void on_probe(struct process *sender, const void *bytes, size_t length)
{
    const struct probe *probe = bytes;
    const struct transfer *send = find_blocking_send();
    if (length != sizeof *probe || !send || finding_is_excused_by_loss())
        return;
    const struct unexpected *message = find_unmatched(sender, probe);
    if (!message)
        return;
    if (process_find(library_engine, probe->origin) != library_engine->self)
        send_probe(*probe, send);
    else if (probe->origin_send_id == send->id)
        finding_report(
            "sends that work only if they are buffered: %s waits in %s until %s receives tag %d on "
            "%s, and %s waits until this rank receives tag %d (a cycle of %llu). MPI does not "
            "promise to buffer a send, and --check buffers none",
            process_name(library_engine->self), blocking_send.call, process_name(send->envelope.peer),
            send->envelope.tag, finding_context_name(send->envelope.context), process_name(sender),
            message->frame.tag, (unsigned long long)probe->hops);
}

void send_cycle_register_handler(void)
{
    am_register(library_engine, AM_SEND_CYCLE, on_probe);
}
