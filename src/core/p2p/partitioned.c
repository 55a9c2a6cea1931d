#include "core/p2p/partitioned.h"

#include "base/hash_table.h"
#include "base/memory.h"
#include "core/engine/library_engine.h"
#include "core/p2p/p2p_request.h"
#include "core/p2p/partition_receive.h"
#include "core/p2p/partition_send.h"
#include "core/progress/progress.h"
#include "core/progress/wait.h"
#include "core/runtime/error_detail.h"

#include <stdlib.h>
#include <utlist.h>

/* Operations match in the order of their initialization, so each side counts those with the same peer and
 * tag. */
struct partitioned_counter {
    struct {
        int sending, rank, tag; /* no bool, whose padding would be hashed */
    } key;
    unsigned count;
    UT_hash_handle hh;
};

struct partitioned_state {
    struct comm_part part;
    struct partitioned_counter *counters;
    struct context *context;
};

static void destroy_state(struct comm_part *part)
{
    struct partitioned_state *state = (struct partitioned_state *)part;
    HASH_DESTROY_ALL(state->counters, free);
    context_close(state->context);
    free(state);
}

static struct partitioned_state *state_of(struct comm *comm)
{
    if (!comm->parts[COMM_PART_PARTITIONED]) {
        struct partitioned_state state = {.part.destroy = destroy_state,
                                          .context =
                                              context_open(library_engine, comm_partitioned_id(comm->id))};
        comm->parts[COMM_PART_PARTITIONED] = memory_copy(&state, sizeof state);
        /* The revocation of a context that is not open is remembered only for a while. */
        if (comm->messages->error)
            transfer_fail_context(library_engine, state.context->id, comm->messages->error);
    }
    return (struct partitioned_state *)comm->parts[COMM_PART_PARTITIONED];
}

static unsigned next_ordinal(struct partitioned_state *state, bool sending, int rank, int tag)
{
    struct partitioned_counter wanted = {.key = {.sending = sending, .rank = rank, .tag = tag}};
    struct partitioned_counter *counter;
    // NOLINTNEXTLINE(*UndefinedBinaryOperatorResult): it hashes the bytes of integers
    HASH_FIND(hh, state->counters, &wanted.key, sizeof wanted.key, counter);
    if (!counter) {
        counter = memory_copy(&wanted, sizeof wanted);
        HASH_ADD(hh, state->counters, key, sizeof counter->key, counter);
    }
    return counter->count++;
}

/* The source field holds the ordinal as well as the sender's rank. */
static struct envelope make_envelope(struct comm *comm, bool sending, int rank, int tag)
{
    struct partitioned_state *state = state_of(comm);
    int sender = sending ? comm->rank : rank;
    int senders = sending ? comm->size : comm->peers->size;
    /* Ordinals wrap around so that the sources of announcements stay below SOURCE_OF_NO_MESSAGE. */
    unsigned ordinal_limit = (unsigned)(FIRST_SOURCE_OF_ANNOUNCEMENTS / senders);
    int ordinal = (int)(next_ordinal(state, sending, rank, tag) % ordinal_limit);
    return (struct envelope){.context = state->context,
                             .peer = group_process(comm->peers, rank),
                             .source = ordinal * senders + sender,
                             .tag = tag};
}

static struct partitioned *partitioned_of(struct request *request)
{
    return container_of(request, struct partitioned, transfer.request);
}

static int start(struct request *request)
{
    struct partitioned *operation = partitioned_of(request);
    operation->error = MPI_SUCCESS;
    operation->unready = operation->sending ? operation->partitions : 0;
    if (operation->sending)
        memset(operation->is_ready, false, (size_t)operation->partitions);
    progress_check_events(library_progress);
    if (!operation->transfer.envelope.peer && !operation->unready)
        p2p_complete_proc_null(&operation->transfer);
    else if (operation->transfer.envelope.peer && operation->sending)
        partition_send_start(operation);
    else if (operation->transfer.envelope.peer)
        partition_receive_start(operation);
    return MPI_SUCCESS;
}

static int collect(struct request *request)
{
    struct partitioned *operation = partitioned_of(request);
    struct process *peer = operation->transfer.envelope.peer;
    if (peer && !operation->sending)
        request->source = group_rank_of(request_comm(request)->peers, peer);
    if (request->error == MPI_ERR_TRUNCATE)
        return error_detail(
            MPI_ERR_TRUNCATE, "the message from %s has %lld bytes, but the buffer holds only %lld",
            process_name(peer), (long long)operation->total_bytes, (long long)partitioned_bytes(operation));
    return transfer_collect(request);
}

static int diagnose(struct request *request)
{
    struct partitioned *operation = partitioned_of(request);
    if (operation->unready || !operation->under_way)
        return MPI_SUCCESS;
    return transfer_diagnose(&operation->under_way->transfer.request);
}

static void abandon(struct request *request, int error)
{
    struct partitioned *operation = partitioned_of(request);
    if (request->complete)
        return;
    partitioned_hold(operation);
    operation->expects_more = false;
    operation->error = error;
    struct piece_transfer *piece, *next;
    DL_FOREACH_SAFE (operation->under_way, piece, next)
        transfer_abandon(&piece->transfer, error);
    partitioned_let_go(operation);
}

static void describe(struct request *request, struct wait_description *description)
{
    struct partitioned *operation = partitioned_of(request);
    if (operation->unready) /* some thread has yet to call MPI_Pready */
        wait_description_add(description, (struct wait_node){.kind = WAIT_OWN_THREAD});
    else
        transfer_describe(&operation->under_way->transfer.request, description);
}

static void release(struct request *request)
{
    object_destroy(&request->object);
    datatype_release(partitioned_of(request)->buffer.datatype);
    comm_release(request_comm(request));
    free(partitioned_of(request));
}

static const struct request_class partitioned_class = {.release = release,
                                                       .start = start,
                                                       .collect = collect,
                                                       .diagnose = diagnose,
                                                       .describe = describe,
                                                       .abandon = abandon};

int partitioned_init(bool sending, const void *address, int partitions, MPI_Count count,
                     struct datatype *datatype, int rank, int tag, struct comm *comm,
                     struct request **request)
{
    size_t each = sending ? sizeof(bool) : sizeof(MPI_Count);
    struct partitioned *operation = calloc(1, sizeof *operation + (size_t)partitions * each);
    if (!operation)
        return error_detail(MPI_ERR_NO_MEM, "there is no memory for %d partitions", partitions);
    request_create(&operation->transfer.request, &partitioned_class, &comm_retain(comm)->object);
    datatype_retain(datatype);
    operation->buffer = (struct buffer){(void *)address, partitions * count, datatype};
    operation->sending = sending;
    operation->partitions = partitions;
    operation->partition_count = count;
    if (sending)
        operation->is_ready = (bool *)(operation + 1);
    else
        operation->arrived_bytes = (MPI_Count *)(operation + 1);
    if (rank != MPI_PROC_NULL)
        operation->transfer.envelope = make_envelope(comm, sending, rank, tag);
    *request = &operation->transfer.request;
    return MPI_SUCCESS;
}

static int check_partition(struct request *request, bool sending, int partition)
{
    int error = MPI_SUCCESS;
    if (request->class != &partitioned_class || partitioned_of(request)->sending != sending)
        error = error_detail(MPI_ERR_REQUEST, "request is not that of a partitioned %s",
                             sending ? "send" : "receive");
    else if (partition < 0 || partition >= partitioned_of(request)->partitions)
        error = error_detail(MPI_ERR_ARG, "partition is %d, but the operation has %d partitions", partition,
                             partitioned_of(request)->partitions);
    else if (sending && !request->active && request->error) /* another thread has waited for it */
        error = request_collect(request);
    else if (sending && !request->active)
        error = error_detail(MPI_ERR_REQUEST, "request has not been started");
    else if (sending && partitioned_of(request)->is_ready[partition])
        error = error_detail(MPI_ERR_ARG, "partition %d is ready already", partition);
    if (error)
        error_object_set(request->parent);
    return error;
}

/* Those before one that is in error still leave. */
static int mark_ready(struct request *request, int first, int last)
{
    struct partitioned *operation = partitioned_of(request);
    int error = MPI_SUCCESS, count = 0;
    for (; first + count <= last; count++) {
        error = check_partition(request, true, first + count);
        if (error)
            break;
        operation->is_ready[first + count] = true;
        operation->unready--;
    }
    if (count && operation->transfer.envelope.peer)
        partition_send_ready(operation, first, count);
    else if (count && !operation->unready)
        p2p_complete_proc_null(&operation->transfer);
    return error;
}

int partitioned_ready_range(int low, int high, struct request *request)
{
    if (low > high)
        return error_detail(MPI_ERR_ARG, "partition_low is %d, which is above partition_high, %d", low, high);
    int error = check_partition(request, true, high);
    return error ? error : mark_ready(request, low, high);
}

int partitioned_ready_list(int length, const int *partitions, struct request *request)
{
    int error = MPI_SUCCESS;
    for (int first = 0, last = 0; !error && first < length; first = ++last) {
        while (last + 1 < length && partitions[last + 1] == partitions[last] + 1LL)
            last++;
        error = mark_ready(request, partitions[first], partitions[last]);
    }
    return error;
}

int partitioned_arrived(MPI_Request handle, int partition, int *arrived)
{
    struct request *request = object_from_handle(handle, OBJECT_REQUEST);
    int error = request ? check_partition(request, false, partition) : MPI_SUCCESS;
    if (error)
        return error;
    if (!request || !request->active) {
        *arrived = true;
        return MPI_SUCCESS;
    }
    struct partitioned *operation = partitioned_of(request);
    if (!request->complete && !partition_receive_has(operation, partition) &&
        !progress_poll_until(library_progress, NULL, NULL))
        wait_yield_after_test(library_progress);
    /* Another thread may have waited for the request during the yield. */
    *arrived = !request->active || request->complete || partition_receive_has(operation, partition);
    if (request->active && request->complete && request->error) {
        error_object_set(request->parent);
        return request_collect(request);
    }
    return MPI_SUCCESS;
}
