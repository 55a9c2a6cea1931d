#include "core/pmi/mpiexec_rpc.h"

#include "base/memory.h"
#include "core/engine/library_engine.h"
#include "core/progress/wait.h"

#include <assert.h>
#include <utlist.h>

/* Several threads may each have one, and the reply carries its number. */
struct pending_rpc {
    int number;
    bool has_reply;
    struct mpiexec_reply reply;
    struct pending_rpc *next;
};

struct reply_work {
    struct work_item work;
    int number;
    struct mpiexec_reply reply;
};

static struct pending_rpc *pending_rpcs;

static bool has_reply(void *subject)
{
    const struct pending_rpc *rpc = subject;
    return rpc->has_reply;
}

static void describe_wait(UNUSED void *subject, struct wait_description *description)
{
    wait_description_add(description, (struct wait_node){.kind = WAIT_LAUNCHER});
}

struct mpiexec_reply mpiexec_rpc_call(int link, enum link_type type, const void *payload, size_t bytes)
{
    static const struct wait_class reply_wait = {.is_over = has_reply, .describe = describe_wait};
    static int last_number;
    struct pending_rpc rpc = {.number = ++last_number};
    LL_PREPEND(pending_rpcs, &rpc);
    /* If the link has closed, the service thread terminates the process. */
    link_send(link, (struct link_message){.type = type, .value = rpc.number}, payload, bytes);
    wait_until(library_progress, &reply_wait, &rpc);
    LL_DELETE(pending_rpcs, &rpc);
    return rpc.reply;
}

static void deliver_reply(struct work_item *work)
{
    struct reply_work *delivery = container_of(work, struct reply_work, work);
    struct pending_rpc *rpc;
    LL_SEARCH_SCALAR(pending_rpcs, rpc, number, delivery->number);
    if (rpc && !rpc->has_reply) {
        rpc->reply = delivery->reply;
        rpc->has_reply = true;
    }
    free(delivery);
}

void mpiexec_rpc_on_reply(const struct link_message *message, const void *payload, size_t bytes,
                          int descriptor)
{
    assert(bytes <= MPIEXEC_MAX_REPLY_BYTES);
    struct reply_work *delivery = memory_zeroed(1, sizeof *delivery);
    delivery->work.run = deliver_reply;
    delivery->number = message->value;
    delivery->reply.subject = message->subject;
    delivery->reply.descriptor = descriptor;
    memcpy(delivery->reply.text, payload, bytes);
    progress_post(library_progress, &delivery->work);
}
