#include "core/p2p/probe.h"

#include "base/memory.h"
#include "core/comm/completed_request.h"
#include "core/engine/engine.h"
#include "core/engine/library_engine.h"
#include "core/engine/unexpected_message.h"
#include "core/p2p/any_source.h"
#include "core/p2p/receive.h"
#include "core/progress/progress.h"
#include "core/progress/wait.h"
#include "core/runtime/error_detail.h"

struct probed {
    struct object object;
    struct comm *comm; /* a reference */
    struct unexpected *message;
};

static struct probed message_no_proc;

void p2p_predefine_message(void)
{
    object_predefine(&message_no_proc.object, OBJECT_PROBED, MPI_MESSAGE_NO_PROC);
}

struct probe_wait {
    struct comm *comm;
    int source, tag;
    struct unexpected *message; /* once it is found */
    int error;
};

/* An explained error if the message may never come. */
static int check_senders(struct probe_wait *probe)
{
    struct comm *comm = probe->comm;
    if (comm->messages->error)
        return comm_check_usable(comm);
    struct process *sender = probe->source == MPI_ANY_SOURCE ? any_source_failed_sender(comm)
                                                             : group_process(comm->peers, probe->source);
    return sender && !process_is_live(sender) ? process_explain(sender) : probe->error;
}

static void diagnose_probe(void *subject)
{
    struct probe_wait *probe = subject;
    if (probe->source == MPI_ANY_SOURCE)
        probe->error = any_source_diagnose(probe->comm);
    else if (process_is_finalizing(group_process(probe->comm->peers, probe->source)))
        probe->error = process_explain_finalizing(group_process(probe->comm->peers, probe->source));
}

static bool has_message(void *subject)
{
    struct probe_wait *probe = subject;
    probe->message = unexpected_find(probe->comm->messages, probe->source, probe->tag);
    return probe->message != NULL;
}

static bool probe_is_over(void *subject)
{
    struct probe_wait *probe = subject;
    if (has_message(probe))
        return true;
    probe->error = check_senders(probe);
    return probe->error != MPI_SUCCESS;
}

static void describe_probe(void *subject, struct wait_description *description)
{
    const struct probe_wait *probe = subject;
    struct wait_node node = {.kind = WAIT_MESSAGE, .context = probe->comm->messages->id, .tag = probe->tag};
    if (probe->source != MPI_ANY_SOURCE)
        node.peer = group_member_id(probe->comm->peers, probe->source);
    wait_description_add(description, node);
}

static struct unexpected *find_message(struct probe_wait *probe, bool blocking)
{
    static const struct wait_class class = {
        .is_over = probe_is_over, .describe = describe_probe, .stalled = diagnose_probe};
    progress_check_events(library_progress);
    if (has_message(probe))
        return probe->message;
    progress_poll_until(library_progress, has_message, probe);
    /* A message that has arrived, also at a socket, counts before the failure of a possible sender. */
    if (unlikely(library_engine->terminated_count) && !has_message(probe))
        progress_poll(library_progress);
    if (blocking)
        wait_until(library_progress, &class, probe);
    else
        probe_is_over(probe);
    return probe->message;
}

static struct probed *claim_message(struct comm *comm, struct unexpected *message)
{
    struct probed *probed = memory_allocate(sizeof *probed);
    *probed = (struct probed){.comm = comm_retain(comm), .message = message};
    object_create(&probed->object, OBJECT_PROBED);
    unexpected_claim(comm->messages, message);
    return probed;
}

int p2p_probe(int source, int tag, struct comm *comm, int *found, struct probed **probed, MPI_Status *status)
{
    if (source == MPI_PROC_NULL) {
        if (found)
            *found = true;
        request_fill_status(&(struct request){.source = MPI_PROC_NULL, .tag = MPI_ANY_TAG}, status);
        if (probed)
            *probed = &message_no_proc;
        return MPI_SUCCESS;
    }
    struct probe_wait probe = {.comm = comm, .source = source, .tag = tag};
    struct unexpected *message = find_message(&probe, !found);
    if (found)
        *found = message != NULL;
    if (!message) {
        if (!probe.error)
            wait_yield_after_test(library_progress);
        return probe.error;
    }
    struct request seen = {.source = message->frame.source,
                           .tag = message->frame.tag,
                           .bytes = (MPI_Count)message->frame.length};
    request_fill_status(&seen, status);
    if (probed)
        *probed = claim_message(comm, message);
    return MPI_SUCCESS;
}

int p2p_imrecv(void *address, MPI_Count count, struct datatype *datatype, struct probed *probed,
               struct request **request)
{
    if (probed == &message_no_proc) {
        *request = request_create_completed(NULL, MPI_SUCCESS, 0);
        (*request)->source = MPI_PROC_NULL;
        return MPI_SUCCESS;
    }
    /* A revocation drops only the messages that are still queued. */
    progress_check_events(library_progress);
    if (unlikely(probed->comm->messages->error))
        probed->message->error = probed->comm->messages->error;
    struct p2p_request *operation =
        p2p_request_create(&receive_class, probed->comm, &(struct buffer){address, count, datatype});
    transfer_receive_message(&operation->transfer, probed->comm->messages, probed->message,
                             &operation->buffer);
    comm_release(probed->comm);
    object_destroy(&probed->object);
    free(probed);
    *request = &operation->transfer.request;
    return MPI_SUCCESS;
}

int p2p_mrecv(void *address, MPI_Count count, struct datatype *datatype, struct probed *probed,
              MPI_Status *status)
{
    struct request *request;
    p2p_imrecv(address, count, datatype, probed, &request);
    int error = request_await(library_progress, request);
    request_fill_status(request, status);
    if (error)
        p2p_set_error_object(request->parent);
    request->class->release(request);
    return error;
}
