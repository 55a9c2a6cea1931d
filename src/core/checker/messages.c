#include "core/checker/messages.h"

#include "core/checker/finding.h"
#include "core/checker/send_cycle.h"
#include "core/checker/type_digest.h"
#include "core/engine/library_engine.h"
#include "core/engine/unexpected_message.h"
#include "core/progress/wait.h"

static COLD _Noreturn void report_mismatch(const struct transfer *send, uint64_t receive_digest)
{
    finding_report(
        "the type signatures of a message differ: %s sends %lld bytes of %s with tag %d on %s, but "
        "%s receives them as %s",
        process_name(library_engine->self), (long long)send->buffer_bytes,
        type_digest_describe(send->type_digest).text, send->envelope.tag,
        finding_context_name(send->envelope.context), process_name(send->envelope.peer),
        type_digest_describe(receive_digest).text);
}

static void on_matched(const struct transfer *send, uint64_t receive_digest)
{
    if (unlikely(!type_digests_match(send->type_digest, receive_digest)))
        report_mismatch(send, receive_digest);
}

static void report_unreceived(const struct transfer *send, const char *instead)
{
    if (!finding_is_excused_by_loss())
        finding_report("a message is never received: %s has sent %lld bytes with tag %d on %s, but %s has %s",
                       process_name(library_engine->self), (long long)send->buffer_bytes, send->envelope.tag,
                       finding_context_name(send->envelope.context), process_name(send->envelope.peer),
                       instead);
}

static void on_refused(const struct transfer *send)
{
    report_unreceived(send, "freed the communicator");
}

static void on_comm_created(struct comm *comm)
{
    static const struct send_verifier verifier = {.digest = type_digest_of,
                                                  .matched = on_matched,
                                                  .refused = on_refused,
                                                  .stalled = send_cycle_on_stall};
    comm->messages->verifier = &verifier;
}

void checker_watch_messages(void)
{
    static struct comm_observer observer = {.created = on_comm_created};
    comm_add_observer(&observer);
    send_cycle_register_handler();
}

static bool all_are_received(UNUSED void *subject)
{
    return !transfers_find_verified_send(library_engine) || finding_is_excused_by_loss();
}

static void describe_send(UNUSED void *subject, struct wait_description *description)
{
    struct transfer *send = transfers_find_verified_send(library_engine);
    wait_description_begin(description, WAIT_ALL_OF);
    if (send)
        transfer_describe(&send->request, description);
    wait_description_end(description);
}

static bool is_hopeless(struct transfer *send)
{
    const struct envelope *envelope = &send->envelope;
    /* A process does not ask itself whether it is finalizing. */
    if (envelope->peer == library_engine->self)
        return unexpected_find(envelope->context, envelope->source, envelope->tag) != NULL;
    return transfer_diagnose(&send->request) != MPI_SUCCESS;
}

static void diagnose_send(UNUSED void *subject)
{
    struct transfer *send = transfers_find_verified_send(library_engine);
    if (send && is_hopeless(send))
        report_unreceived(send, "called MPI_Finalize or freed the communicator");
}

void checker_await_receives(void)
{
    static const struct wait_class class = {
        .is_over = all_are_received, .describe = describe_send, .stalled = diagnose_send};
    wait_until(library_progress, &class, NULL);
}
