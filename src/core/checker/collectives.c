#include "core/checker/collectives.h"

#include "base/memory.h"
#include "core/checker/call_exchange.h"
#include "core/checker/type_digest.h"
#include "core/pmi/launch_info.h"

struct checker_state {
    struct comm_part part;
    unsigned collectives; /* how many have been called */
    bool spans_jobs;      /* the other job may run without --check, and would then send no summaries */
};

static const struct data_summary no_data = {.bytes = SUMMARY_NO_DATA};

static bool has_member_of_other_job(const struct group *group)
{
    for (int rank = group_next_of_other_world(group, 0); rank < group->size;
         rank = group_next_of_other_world(group, rank + 1))
        if (group_process(group, rank)->job != launch_info->job)
            return true;
    return false;
}

static void destroy_state(struct comm_part *part)
{
    free(part);
}

static struct checker_state *state_of(struct comm *comm)
{
    if (unlikely(!comm->parts[COMM_PART_CHECKER])) {
        struct checker_state *state = memory_zeroed(1, sizeof *state);
        state->part.destroy = destroy_state;
        state->spans_jobs = has_member_of_other_job(comm->group) || has_member_of_other_job(comm->peers);
        comm->parts[COMM_PART_CHECKER] = &state->part;
    }
    return (struct checker_state *)comm->parts[COMM_PART_CHECKER];
}

/* The data of a buffer */

static struct data_summary summarize(MPI_Count count, const struct datatype *datatype)
{
    MPI_Count bytes = 0;
    if (count < 0 || (count && (!datatype || __builtin_mul_overflow(count, datatype->size, &bytes))))
        return no_data;
    return (struct data_summary){.bytes = bytes, .type_digest = type_digest_of(datatype, bytes)};
}

/* `buffer` is NULL if the member does not use it. */
static struct data_summary block_of(const struct buffer_arguments *buffer, int index)
{
    if (!buffer)
        return no_data;
    if (!buffer->is_varied)
        return summarize(buffer->count, buffer->datatype);
    if (!buffer->counts.values)
        return no_data;
    MPI_Count count = counts_at(buffer->counts, index);
    if (count && buffer->datatypes)
        return summarize(count, object_from_handle(buffer->datatypes[index], OBJECT_DATATYPE));
    return summarize(count, buffer->datatype);
}

/* For a buffer with one datatype, whose blocks all members must agree on. */
static void summarize_all_blocks(const struct buffer_arguments *buffer, int blocks,
                                 struct call_summary *summary)
{
    enum { HASH_MULTIPLIER = 1000003 };
    MPI_Count total = 0;
    for (int index = 0; index < blocks; index++) {
        MPI_Count bytes = block_of(buffer, index).bytes;
        if (bytes == SUMMARY_NO_DATA || __builtin_add_overflow(total, bytes, &total))
            return;
        summary->block_sizes = summary->block_sizes * HASH_MULTIPLIER + (uint64_t)bytes;
    }
    summary->data =
        (struct data_summary){.bytes = total, .type_digest = type_digest_of(buffer->datatype, total)};
}

/* One member's part in a call */

struct member_role {
    const struct buffer_arguments *send, *receive; /* NULL if it does not use that buffer */
    bool is_root;
};

static bool has_root(const struct collective_call *call)
{
    return call->flow == FLOW_TO_ROOT || call->flow == FLOW_FROM_ROOT;
}

static struct member_role role_in(const struct collective_call *call)
{
    if (call->flow == FLOW_NONE)
        return (struct member_role){0};
    if (!has_root(call))
        return (struct member_role){.send = call->send.is_in_place ? &call->receive : &call->send,
                                    .receive = &call->receive};
    bool gathers = call->flow == FLOW_TO_ROOT;
    bool is_root = call->root == (call->comm->inter ? MPI_ROOT : call->comm->rank);
    const struct buffer_arguments *of_root = gathers ? &call->receive : &call->send;
    const struct buffer_arguments *of_member = gathers ? &call->send : &call->receive;
    if (!is_root)
        of_root = NULL;
    if (call->root < 0 || of_member->is_in_place)
        of_member = NULL;
    return (struct member_role){
        .send = gathers ? of_member : of_root, .receive = gathers ? of_root : of_member, .is_root = is_root};
}

static void send_block(struct call_exchange *exchange, int peer, struct call_summary summary,
                       struct data_summary block)
{
    summary.data = block;
    call_exchange_send(exchange, peer, &summary);
}

static void expect_block(struct call_exchange *exchange, int peer, struct call_summary summary,
                         struct data_summary block)
{
    summary.data = block;
    call_exchange_expect(exchange, peer, &summary);
}

/* Who compares with whom */

static void compare_with_remote_group(struct call_exchange *exchange, const struct collective_call *call,
                                      struct call_summary summary)
{
    struct member_role role = role_in(call);
    /* Each group divides the result in its own way, so only the whole must match. */
    bool compares_whole = call->flow == FLOW_REDUCE_SCATTER;
    struct call_summary whole = summary;
    if (compares_whole)
        summarize_all_blocks(&call->receive, call->comm->size, &whole);
    for (int peer = 0; peer < call->comm->peers->size; peer++) {
        send_block(exchange, peer, summary, compares_whole ? whole.data : block_of(role.send, peer));
        expect_block(exchange, peer, summary, compares_whole ? whole.data : block_of(role.receive, peer));
    }
}

static void compare_round_ring(struct call_exchange *exchange, const struct call_summary *summary)
{
    int rank = exchange->comm->rank;
    int last = exchange->comm->size - 1;
    if (last == 0)
        return;
    call_exchange_send(exchange, rank == last ? 0 : rank + 1, summary);
    call_exchange_expect(exchange, rank == 0 ? last : rank - 1, summary);
}

static void compare_pairs(struct call_exchange *exchange, const struct collective_call *call,
                          struct member_role role, struct call_summary summary)
{
    bool only_with_root = has_root(call) && !role.is_root;
    for (int peer = 0; peer < call->comm->size; peer++) {
        if (peer == call->comm->rank || (only_with_root && peer != call->root))
            continue;
        if (!has_root(call) || role.is_root == (call->flow == FLOW_FROM_ROOT))
            send_block(exchange, peer, summary, block_of(role.send, peer));
        if (!has_root(call) || role.is_root == (call->flow == FLOW_TO_ROOT))
            expect_block(exchange, peer, summary, block_of(role.receive, peer));
    }
}

/* In the order of core/coll/neighbor.c, which matters where one process is several neighbors. */
static void compare_with_neighbors(struct call_exchange *exchange, const struct collective_call *call,
                                   struct call_summary summary)
{
    const struct neighbors *neighbors = call->neighbors;
    for (int index = 0; index < neighbors->outdegree; index++)
        if (neighbors->destinations[index] != MPI_PROC_NULL)
            send_block(exchange, neighbors->destinations[index], summary, block_of(&call->send, index));
    for (int i = 0; i < neighbors->indegree; i++) {
        int index = neighbors->cartesian ? i ^ 1 : i;
        if (neighbors->sources[index] != MPI_PROC_NULL)
            expect_block(exchange, neighbors->sources[index], summary, block_of(&call->receive, index));
    }
}

static void compare_within_group(struct call_exchange *exchange, const struct collective_call *call,
                                 struct call_summary summary)
{
    if (call->flow == FLOW_NONE || call->flow == FLOW_NEIGHBORS) {
        compare_round_ring(exchange, &summary);
        if (call->neighbors)
            compare_with_neighbors(exchange, call, summary);
        return;
    }
    struct member_role role = role_in(call);
    struct data_summary sent = block_of(role.send, call->comm->rank);
    struct data_summary received = block_of(role.receive, call->comm->rank);
    call_exchange_compare_own(exchange, &summary, sent, received);
    bool is_varied = call->send.is_varied || call->receive.is_varied;
    bool all_know_the_counts = call->flow == FLOW_ALLGATHER || call->flow == FLOW_REDUCE_SCATTER;
    if (!is_varied)
        summary.data = role.receive ? received : sent;
    else if (all_know_the_counts)
        summarize_all_blocks(&call->receive, call->comm->size, &summary);
    compare_round_ring(exchange, &summary);
    if (is_varied && !all_know_the_counts)
        compare_pairs(exchange, call, role, summary);
}

void checker_collective(const struct collective_call *call)
{
    struct checker_state *state = state_of(call->comm);
    if (state->spans_jobs)
        return;
    struct call_exchange exchange = {
        .comm = call->comm, .number = ++state->collectives, .is_blocking = call->is_blocking};
    bool uses_op = call->op && !(has_root(call) && call->root == MPI_PROC_NULL);
    struct call_summary summary = {.function = (int16_t)call->function,
                                   .op = (int16_t)(uses_op ? (int)call->op->code : SUMMARY_NO_OP),
                                   .root = has_root(call) ? call->root : SUMMARY_NO_ROOT,
                                   .data = no_data};
    if (call->comm->inter)
        compare_with_remote_group(&exchange, call, summary);
    else
        compare_within_group(&exchange, call, summary);
    call_exchange_finish(&exchange);
}
