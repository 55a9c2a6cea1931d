#include "core/p2p/partitioned.h"

#include "base/memory.h"
#include "core/engine/library_engine.h"
#include "core/p2p/p2p_request.h"
#include "core/progress/progress.h"
#include "core/progress/wait.h"
#include "core/runtime/error_detail.h"

#include <stdlib.h>

struct partitioned {
    struct transfer transfer;
    /* A send has no transfer until all its partitions are ready, and the threads that fill them may give up
     * after an error. Meanwhile this receive, which no message matches, fails as the send would. */
    struct transfer failure_watch;
    struct envelope envelope; /* no peer for MPI_PROC_NULL */
    struct buffer buffer;
    bool sending;
    int partitions, unready;
    bool ready[];
};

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
    struct partitioned_counter *counter = state->counters;
    HASH_CLEAR(hh, state->counters);
    while (counter) {
        struct partitioned_counter *next = counter->hh.next;
        free(counter);
        counter = next;
    }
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

enum { SOURCE_OF_NO_MESSAGE = INT_MAX };

/* The source field holds the ordinal as well as the sender's rank. */
static struct envelope make_envelope(struct comm *comm, bool sending, int rank, int tag)
{
    struct partitioned_state *state = state_of(comm);
    int sender = sending ? comm->rank : rank;
    int senders = sending ? comm->size : comm->peers->size;
    /* Ordinals wrap around so that the source stays well below SOURCE_OF_NO_MESSAGE. */
    unsigned ordinal_limit = (unsigned)(SOURCE_OF_NO_MESSAGE / 2 / senders);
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

static void start_transfer(struct partitioned *operation)
{
    if (!operation->envelope.peer)
        p2p_complete_proc_null(&operation->transfer);
    else if (operation->sending)
        transfer_send(&operation->transfer, &operation->envelope, &operation->buffer, false);
    else
        transfer_receive(&operation->transfer, &operation->envelope, &operation->buffer);
}

static void on_failure_watch_complete(struct request *failure_watch)
{
    struct partitioned *operation = container_of(failure_watch, struct partitioned, failure_watch.request);
    if (!failure_watch->error)
        return;
    operation->transfer.envelope = operation->envelope; /* for the explanation */
    request_complete(library_progress, &operation->transfer.request, failure_watch->error);
}

static void start_failure_watch(struct partitioned *operation)
{
    struct envelope envelope = operation->envelope;
    envelope.source = SOURCE_OF_NO_MESSAGE;
    request_create(&operation->failure_watch.request, &transfer_class, NULL);
    operation->failure_watch.request.on_complete = on_failure_watch_complete;
    transfer_receive(&operation->failure_watch, &envelope,
                     &(struct buffer){NULL, 0, datatype_predefined(MPI_BYTE)});
    transfer_allow_cancel(&operation->failure_watch);
}

static int start(struct request *request)
{
    struct partitioned *operation = partitioned_of(request);
    operation->unready = operation->sending ? operation->partitions : 0;
    memset(operation->ready, false, (size_t)operation->unready);
    progress_check_events(library_progress);
    if (!operation->unready)
        start_transfer(operation);
    else if (operation->envelope.peer)
        start_failure_watch(operation);
    return MPI_SUCCESS;
}

static int collect(struct request *request)
{
    struct partitioned *operation = partitioned_of(request);
    if (operation->envelope.peer && !operation->sending)
        request->source = group_rank_of(request_comm(request)->peers, operation->envelope.peer);
    return transfer_collect(request);
}

static int diagnose(struct request *request)
{
    return partitioned_of(request)->unready ? MPI_SUCCESS : transfer_diagnose(request);
}

static void describe(struct request *request, struct wait_description *description)
{
    if (partitioned_of(request)->unready) /* some thread has yet to call MPI_Pready */
        wait_description_add(description, (struct wait_node){.kind = WAIT_OWN_THREAD});
    else
        transfer_describe(request, description);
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
                                                       .abandon = transfer_abandon_request};

int partitioned_init(bool sending, const void *address, int partitions, MPI_Count count,
                     struct datatype *datatype, int rank, int tag, struct comm *comm,
                     struct request **request)
{
    struct partitioned *operation = calloc(1, sizeof *operation + (sending ? (size_t)partitions : 0));
    if (!operation)
        return error_detail(MPI_ERR_NO_MEM, "there is no memory for %d partitions", partitions);
    request_create(&operation->transfer.request, &partitioned_class, &comm_retain(comm)->object);
    datatype_retain(datatype);
    operation->buffer = (struct buffer){(void *)address, partitions * count, datatype};
    operation->sending = sending;
    operation->partitions = partitions;
    if (rank != MPI_PROC_NULL)
        operation->envelope = make_envelope(comm, sending, rank, tag);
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
    else if (sending && partitioned_of(request)->ready[partition])
        error = error_detail(MPI_ERR_ARG, "partition %d is ready already", partition);
    if (error)
        error_object_set(request->parent);
    return error;
}

static int mark_ready(struct request *request, int partition)
{
    int error = check_partition(request, true, partition);
    if (error)
        return error;
    struct partitioned *operation = partitioned_of(request);
    operation->ready[partition] = true;
    operation->unready--;
    /* A send that has failed meanwhile is complete, and its wait reports that. */
    if (operation->unready || request->complete)
        return MPI_SUCCESS;
    if (operation->envelope.peer)
        transfer_cancel(&operation->failure_watch);
    start_transfer(operation);
    return MPI_SUCCESS;
}

int partitioned_ready_range(int low, int high, struct request *request)
{
    if (low > high)
        return error_detail(MPI_ERR_ARG, "partition_low is %d, which is above partition_high, %d", low, high);
    int error = check_partition(request, true, high);
    for (int partition = low; !error && partition <= high; partition++)
        error = mark_ready(request, partition);
    return error;
}

int partitioned_ready_list(int length, const int *partitions, struct request *request)
{
    int error = MPI_SUCCESS;
    for (int i = 0; !error && i < length; i++)
        error = mark_ready(request, partitions[i]);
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
    if (!request->complete && !progress_poll(library_progress))
        wait_yield_after_test(library_progress);
    /* Another thread may have waited for the request during the yield. */
    *arrived = !request->active || request->complete;
    if (request->active && request->complete && request->error) {
        error_object_set(request->parent);
        return request_collect(request);
    }
    return MPI_SUCCESS;
}
