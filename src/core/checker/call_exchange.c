#include "core/checker/call_exchange.h"

#include "base/mpi_function_list.h"
#include "core/checker/finding.h"
#include "core/checker/type_digest.h"
#include "core/engine/library_engine.h"
#include "core/engine/transfer.h"
#include "core/op/op.h"
#include "core/runtime/free_list.h"

#include <stdio.h>

struct summary_transfer {
    struct transfer transfer;
    struct comm *comm; /* a reference */
    unsigned number;
    int peer;
    bool is_receive;
    struct call_summary own, received;
    struct summary_transfer *prev, *next;
};

static struct free_list pool;
static struct summary_transfer *unawaited; /* of nonblocking calls */

/* Comparing */

struct phrase {
    char text[128];
};

static COLD _Noreturn void report(const struct summary_transfer *pair, const char *difference,
                                  const char *own, const char *theirs)
{
    finding_report("the %s of collective %u on %s differ: %s calls %s%s, but %s calls %s%s", difference,
                   pair->number, finding_comm_name(pair->comm), process_name(library_engine->self),
                   call_name(pair->own.function), own,
                   process_name(group_process(pair->comm->peers, pair->peer)),
                   call_name(pair->received.function), theirs);
}

static struct phrase describe_root(int root)
{
    struct phrase phrase;
    if (root == MPI_ROOT || root == MPI_PROC_NULL)
        snprintf(phrase.text, sizeof phrase.text, " with root %s",
                 root == MPI_ROOT ? "MPI_ROOT" : "MPI_PROC_NULL");
    else
        snprintf(phrase.text, sizeof phrase.text, " with root %d", root);
    return phrase;
}

static struct phrase describe_op(int op)
{
    static const char *const names[OP_USER] = {
        [OP_SUM] = "MPI_SUM",         [OP_PROD] = "MPI_PROD",     [OP_MIN] = "MPI_MIN",
        [OP_MAX] = "MPI_MAX",         [OP_LAND] = "MPI_LAND",     [OP_LOR] = "MPI_LOR",
        [OP_LXOR] = "MPI_LXOR",       [OP_BAND] = "MPI_BAND",     [OP_BOR] = "MPI_BOR",
        [OP_BXOR] = "MPI_BXOR",       [OP_MINLOC] = "MPI_MINLOC", [OP_MAXLOC] = "MPI_MAXLOC",
        [OP_REPLACE] = "MPI_REPLACE", [OP_NO_OP] = "MPI_NO_OP"};
    struct phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, " with %s",
             op >= 0 && op < OP_USER ? names[op] : "a user's operation");
    return phrase;
}

static struct phrase describe_data(struct data_summary data)
{
    struct phrase phrase = {" with no data"};
    if (data.bytes)
        snprintf(phrase.text, sizeof phrase.text, " with %lld bytes of %s", (long long)data.bytes,
                 type_digest_describe(data.type_digest).text);
    return phrase;
}

static bool data_match(struct data_summary a, struct data_summary b)
{
    if (a.bytes == SUMMARY_NO_DATA || b.bytes == SUMMARY_NO_DATA)
        return true;
    return a.bytes == b.bytes && type_digests_match(a.type_digest, b.type_digest);
}

/* On an intercommunicator one group names the root, and each member of the other says whether it is that. */
static bool roots_match(const struct summary_transfer *pair)
{
    int own = pair->own.root;
    int theirs = pair->received.root;
    if (!pair->comm->inter || own == SUMMARY_NO_ROOT)
        return own == theirs;
    if (own >= 0)
        return theirs == (own == pair->peer ? MPI_ROOT : MPI_PROC_NULL);
    return theirs >= 0 && own == (theirs == pair->comm->rank ? MPI_ROOT : MPI_PROC_NULL);
}

static void compare(const struct summary_transfer *pair)
{
    const struct call_summary *own = &pair->own;
    const struct call_summary *theirs = &pair->received;
    if (own->function != theirs->function)
        report(pair, "functions", "", "");
    if (!roots_match(pair))
        report(pair, "roots", describe_root(own->root).text, describe_root(theirs->root).text);
    if (own->op != theirs->op && own->op != SUMMARY_NO_OP && theirs->op != SUMMARY_NO_OP)
        report(pair, "operations", describe_op(own->op).text, describe_op(theirs->op).text);
    if (!data_match(own->data, theirs->data))
        report(pair, "type signatures", describe_data(own->data).text, describe_data(theirs->data).text);
    if (own->block_sizes != theirs->block_sizes)
        report(pair, "counts", "", " with other recvcounts");
}

void call_exchange_compare_own(const struct call_exchange *exchange, const struct call_summary *summary,
                               struct data_summary sent, struct data_summary received)
{
    if (!data_match(sent, received))
        finding_report("the type signatures of collective %u on %s differ: %s calls %s%s to send to itself, "
                       "but%s to receive",
                       exchange->number, finding_comm_name(exchange->comm),
                       process_name(library_engine->self), call_name(summary->function),
                       describe_data(sent).text, describe_data(received).text);
}

/* After a member has terminated, a collective fails in only some members, which then go different ways. */
static bool has_lost_member(const struct comm *comm)
{
    return unlikely(library_engine->terminated_count) && finding_is_excused_by_loss() &&
           comm_check_whole(comm) != MPI_SUCCESS;
}

/* Any other error is left to the collective itself, which meets it too. */
static void conclude(struct summary_transfer *pair)
{
    const struct request *request = &pair->transfer.request;
    if (pair->is_receive && !request->error && !has_lost_member(pair->comm))
        compare(pair);
    if (request->diagnosed && !finding_is_excused_by_loss())
        finding_report("the functions of collective %u on %s differ: %s calls %s, but %s calls MPI_Finalize",
                       pair->number, finding_comm_name(pair->comm), process_name(library_engine->self),
                       call_name(pair->own.function),
                       process_name(group_process(pair->comm->peers, pair->peer)));
    comm_release(pair->comm);
    free_list_put(&pool, pair);
}

/* Sending and receiving */

static void on_unawaited_complete(struct request *request)
{
    struct summary_transfer *pair = container_of(request, struct summary_transfer, transfer.request);
    DL_DELETE(unawaited, pair);
    conclude(pair);
}

static struct summary_transfer *add_transfer(struct call_exchange *exchange, int peer, bool is_receive,
                                             const struct call_summary *own)
{
    struct summary_transfer *pair = free_list_take(&pool, sizeof *pair);
    request_create(&pair->transfer.request, &transfer_class, NULL);
    pair->comm = comm_retain(exchange->comm);
    pair->number = exchange->number;
    pair->peer = peer;
    pair->is_receive = is_receive;
    pair->own = *own;
    if (exchange->is_blocking) {
        DL_APPEND(exchange->transfers, pair);
    } else {
        DL_APPEND(unawaited, pair);
        pair->transfer.request.on_complete = on_unawaited_complete;
    }
    return pair;
}

/* Summaries travel in the context of the collectives, so that a failure or a revocation ends them too. Their
 * sources are counted down from INT_MAX, which keeps them apart from the collectives' own messages. */
static struct envelope envelope_for(const struct call_exchange *exchange, int peer, int sender)
{
    return (struct envelope){.context = exchange->comm->collective,
                             .peer = group_process(exchange->comm->peers, peer),
                             .source = INT_MAX - sender,
                             .tag = (int)(exchange->number & INT_MAX)};
}

static struct buffer buffer_of(struct call_summary *summary)
{
    return (struct buffer){summary, sizeof *summary, datatype_predefined(MPI_BYTE)};
}

void call_exchange_send(struct call_exchange *exchange, int peer, const struct call_summary *summary)
{
    struct envelope envelope = envelope_for(exchange, peer, exchange->comm->rank);
    if (transfer_send_now(&envelope, summary, sizeof *summary))
        return;
    struct summary_transfer *pair = add_transfer(exchange, peer, false, summary);
    struct buffer buffer = buffer_of(&pair->own);
    transfer_send(&pair->transfer, &envelope, &buffer, false);
}

void call_exchange_expect(struct call_exchange *exchange, int peer, const struct call_summary *expected)
{
    /* Nothing would be compared, and the peer may have given up the communicator. */
    if (has_lost_member(exchange->comm))
        return;
    struct envelope envelope = envelope_for(exchange, peer, peer);
    struct summary_transfer *pair = add_transfer(exchange, peer, true, expected);
    struct buffer buffer = buffer_of(&pair->received);
    transfer_receive(&pair->transfer, &envelope, &buffer);
}

static void await_and_conclude(struct summary_transfer *pair)
{
    if (!pair->transfer.request.complete)
        request_await(library_progress, &pair->transfer.request);
    conclude(pair);
}

void call_exchange_finish(struct call_exchange *exchange)
{
    struct summary_transfer *pair, *next;
    DL_FOREACH_SAFE (exchange->transfers, pair, next)
        await_and_conclude(pair);
    exchange->transfers = NULL;
}

void call_exchange_finish_all(void)
{
    while (unawaited && !finding_is_excused_by_loss()) {
        struct summary_transfer *pair = unawaited;
        DL_DELETE(unawaited, pair);
        pair->transfer.request.on_complete = NULL;
        await_and_conclude(pair);
    }
}
