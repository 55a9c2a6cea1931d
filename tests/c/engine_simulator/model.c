#include "model.h"

#include "core/datatype/constructors.h"
#include "core/engine/transfer.h"
#include "core/engine/unexpected_message.h"
#include "simulation.h"

#include <sys/mman.h>

/* A message's length modulo MAX_MESSAGES is its index. */
enum { MAX_MESSAGES = 256, MAX_RECEIVES = 1024, MAX_LENGTH = 80 * MAX_MESSAGES, TAG_COUNT = 3 };
enum { UNTOUCHED = 0xee, NOT_MATCHED = -1, ABANDON_ERROR = MPI_ERR_OTHER };

struct request_pages {
    struct transfer transfer;
    struct model_operation *operation;
    unsigned char buffer[];
};

/* A send, a receive or a probe. A matching probe and its receive are one. */
struct model_operation {
    bool is_send, is_plain_probe, is_synchronous;
    int rank, context, tag;
    int peer;   /* the destination, or the source, which may be MPI_ANY_SOURCE */
    int length; /* of a receive: what its buffer holds */
    int stride;
    struct model_operation *match;
    struct unexpected *claimed; /* by a matching probe, and not yet being received */
    struct request_pages *pages;
    size_t page_bytes;
    bool is_under_way, is_cancel_asked, is_abandoned, is_cancelled;
    int error;
};

static struct model {
    struct model_operation sends[MAX_MESSAGES], receives[MAX_RECEIVES]; /* in the order of their starts */
    int send_count, receive_count;
    struct datatype *every_other_byte;
    int active_messages_sent[MAX_RANKS][MAX_RANKS], active_messages_handled[MAX_RANKS][MAX_RANKS];
} model;

#define FOR_EACH_SEND(send) \
    for (struct model_operation *send = model.sends; send < model.sends + model.send_count; send++)
#define FOR_EACH_RECEIVE(receive)                                                                          \
    for (struct model_operation *receive = model.receives; receive < model.receives + model.receive_count; \
         receive++)

/* The rules */

static unsigned char payload_byte(int length, int offset)
{
    return (unsigned char)(length * 31 + offset * 7 + offset / 251);
}

static bool is_open(int rank)
{
    return simulation.ranks[rank].is_open;
}

static bool accepts(const struct model_operation *receive, const struct model_operation *send)
{
    return receive->rank == send->peer && receive->context == send->context &&
           (receive->peer == send->rank || receive->peer == MPI_ANY_SOURCE) &&
           (receive->tag == send->tag || receive->tag == MPI_ANY_TAG);
}

static bool is_posted(const struct model_operation *receive)
{
    return receive->is_under_way && !receive->match;
}

/* A send that has failed or was cancelled may never have left. */
static bool is_withdrawn(const struct model_operation *send)
{
    return send->error || send->is_cancelled || send->is_abandoned;
}

static bool must_be_received(const struct model_operation *send)
{
    return !is_withdrawn(send) && is_open(send->rank) && is_open(send->peer) &&
           !simulation.is_revoked[send->context];
}

static void note_match(struct model_operation *receive, MPI_Count length)
{
    struct model_operation *send = &model.sends[length % MAX_MESSAGES];
    require(send->is_send && send->length == length, "a message arrived that nobody sent");
    require(accepts(receive, send), "a receive has matched a message with another envelope");
    require(!send->match, "a message was matched twice");
    require(!send->is_cancelled, "a cancelled message was matched");
    receive->match = send;
    if (!receive->is_plain_probe)
        send->match = receive;
}

static void look_for_match(struct model_operation *receive)
{
    if (is_posted(receive) && receive->pages->transfer.length != NOT_MATCHED)
        note_match(receive, receive->pages->transfer.length);
}

static void look_for_matches(void)
{
    FOR_EACH_RECEIVE (receive)
        look_for_match(receive);
}

/* Messages from one sender do not overtake each other, and an older receive comes before a newer one. */
static void check_order(const struct model_operation *receive)
{
    const struct model_operation *send = receive->match;
    for (const struct model_operation *older = model.sends; older < send; older++) {
        if (older->rank != send->rank || !accepts(receive, older) || is_withdrawn(older))
            continue;
        require(older->match && older->match < receive, "order: a message has overtaken an older one");
    }
}

static void check_oldest_receive_came_first(const struct model_operation *receive)
{
    for (const struct model_operation *older = model.receives; older < receive; older++)
        require(!is_posted(older) || !accepts(older, receive->match),
                "order: an older receive was passed over");
}

static bool has_cause(const struct model_operation *operation, int error)
{
    const struct model_operation *match = operation->match;
    int peer = match ? match->rank : operation->peer;
    if (error == MPIX_ERR_REVOKED)
        return simulation.is_revoked[operation->context];
    if (error == ABANDON_ERROR)
        return operation->is_abandoned || (match && match->is_abandoned);
    if (error == MPIX_ERR_PROC_FAILED || error == MPI_ERR_PROC_ABORTED)
        return !is_open(operation->rank) || (peer != MPI_ANY_SOURCE && !is_open(peer));
    return false;
}

static void check_received(const struct model_operation *receive, const struct request *request)
{
    const struct model_operation *send = receive->match;
    require(send, "a receive has succeeded without a message");
    bool is_truncated = send->length > receive->length;
    int bytes = is_truncated ? receive->length : send->length;
    require(is_truncated == (request->error == MPI_ERR_TRUNCATE), "truncation is reported wrongly");
    require(request->source == send->rank && request->tag == send->tag && request->bytes == bytes,
            "a receive has the wrong status");
    const unsigned char *buffer = receive->pages->buffer;
    for (int i = 0; i < receive->length; i++) {
        const unsigned char *element = buffer + (ptrdiff_t)i * receive->stride;
        int expected = i < bytes ? payload_byte(send->length, i) : UNTOUCHED;
        require(element[0] == expected, "data: byte %d of %d is wrong", i, bytes);
        require(receive->stride == 1 || element[1] == UNTOUCHED, "data: a gap was written");
    }
    require(buffer[(ptrdiff_t)receive->length * receive->stride] == UNTOUCHED,
            "data: the buffer was overrun");
}

static void on_complete(struct request *request)
{
    struct model_operation *operation =
        container_of(request, struct request_pages, transfer.request)->operation;
    look_for_matches();
    require(operation->is_under_way, "a request has completed twice");
    operation->is_under_way = false;
    operation->is_cancelled = request->cancelled;
    operation->error = request->error == MPI_ERR_TRUNCATE ? MPI_SUCCESS : request->error;
    if (operation->is_cancelled) {
        require(operation->is_cancel_asked && !operation->match, "a request is wrongly cancelled");
    } else if (operation->error) {
        require(has_cause(operation, operation->error), "error %d has no cause", operation->error);
    } else if (operation->is_send) {
        require(!operation->is_synchronous || operation->match, "a synchronous send is complete too early");
    } else {
        check_received(operation, request);
        check_oldest_receive_came_first(operation);
    }
    mprotect(operation->pages, operation->page_bytes, PROT_NONE);
}

static void count_eager_bytes(const struct match_queue *queue, int64_t bytes_by_sender[])
{
    for (struct match_entry *entry = queue->head; entry; entry = entry->next) {
        const struct unexpected *message = container_of(entry, struct unexpected, entry);
        if (message->frame.kind == FRAME_EAGER)
            bytes_by_sender[entry->source] += (int64_t)message->frame.length + CREDIT_PER_MESSAGE;
    }
}

static void check_flow_control(const struct simulated_rank *receiver)
{
    int64_t held[MAX_RANKS] = {0};
    for (int context = 0; context < CONTEXT_COUNT; context++)
        count_eager_bytes(&receiver->contexts[context]->unexpected, held);
    count_eager_bytes(&receiver->engine.claimed, held);
    for (int sender = 0; sender < simulation.rank_count; sender++)
        require(held[sender] <= receiver->engine.initial_credit,
                "flow control: more is held than the credit");
}

static void check_credit_is_back(int sender, int receiver)
{
    const struct peer *sending = simulation.ranks[sender].processes[receiver]->peer;
    const struct peer *receiving = simulation.ranks[receiver].processes[sender]->peer;
    if (sending && receiving)
        require(sending->credit + receiving->credit_to_return == sending->engine->initial_credit,
                "flow control: credit was lost or made up");
}

/* Starting operations */

static int draw_length(void)
{
    static const int max_blocks[] = {0, 0, 8, 32, 32, MAX_LENGTH / MAX_MESSAGES - 1};
    return MAX_MESSAGES * draw(0, max_blocks[draw(0, array_length(max_blocks) - 1)]);
}

static struct envelope envelope_of(const struct model_operation *operation)
{
    const struct simulated_rank *rank = &simulation.ranks[operation->rank];
    return (struct envelope){.context = rank->contexts[operation->context],
                             .peer =
                                 operation->peer == MPI_ANY_SOURCE ? NULL : rank->processes[operation->peer],
                             .source = operation->is_send ? operation->rank : operation->peer,
                             .tag = operation->tag};
}

static struct buffer create_request(struct model_operation *operation)
{
    operation->stride = one_in(4) ? 2 : 1;
    size_t span = (size_t)operation->length * (size_t)operation->stride + 1;
    operation->page_bytes = sizeof *operation->pages + span;
    struct request_pages *pages = mmap(NULL, operation->page_bytes, PROT_READ | PROT_WRITE,
                                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    require(pages != MAP_FAILED, "the test is out of memory");
    /* The transfer too, since a caller does not clear it. */
    memset(pages, UNTOUCHED, operation->page_bytes);
    pages->operation = operation;
    pages->transfer.length = NOT_MATCHED;
    request_create(&pages->transfer.request, &transfer_class, NULL);
    pages->transfer.request.on_complete = on_complete;
    operation->pages = pages;
    operation->is_under_way = true;
    return (struct buffer){.address = pages->buffer,
                           .count = operation->length,
                           .datatype = operation->stride == 1 ? datatype_predefined(MPI_BYTE)
                                                              : model.every_other_byte};
}

void model_send(int rank)
{
    if (model.send_count == MAX_MESSAGES)
        return;
    struct model_operation *send = &model.sends[model.send_count];
    *send =
        (struct model_operation){.is_send = true, .rank = rank, .length = draw_length() + model.send_count};
    model.send_count++;
    send->context = draw(0, CONTEXT_COUNT - 1);
    send->tag = draw(0, TAG_COUNT - 1);
    send->peer = draw(0, simulation.rank_count - 1);
    send->is_synchronous = one_in(4);
    struct envelope envelope = envelope_of(send);
    struct buffer buffer = create_request(send);
    for (int i = 0; i < send->length; i++)
        send->pages->buffer[(ptrdiff_t)i * send->stride] = payload_byte(send->length, i);
    bool may_send_now = !send->is_synchronous && send->stride == 1 && one_in(2);
    if (may_send_now && transfer_send_now(&envelope, buffer.address, (size_t)send->length)) {
        on_complete(&send->pages->transfer.request);
        return;
    }
    transfer_send(&send->pages->transfer, &envelope, &buffer, send->is_synchronous);
    if (send->is_under_way)
        transfer_allow_cancel(&send->pages->transfer);
}

static struct model_operation *add_receive(int rank, int context, int source, int tag)
{
    require(model.receive_count < MAX_RECEIVES, "the test has too many receives");
    struct model_operation *receive = &model.receives[model.receive_count++];
    *receive = (struct model_operation){.rank = rank, .context = context, .peer = source, .tag = tag};
    receive->length = one_in(3) ? draw_length() : MAX_LENGTH;
    return receive;
}

static struct model_operation *add_random_receive(int rank)
{
    int context = draw(0, CONTEXT_COUNT - 1);
    int source = one_in(3) ? MPI_ANY_SOURCE : draw(0, simulation.rank_count - 1);
    int tag = one_in(3) ? MPI_ANY_TAG : draw(0, TAG_COUNT - 1);
    return add_receive(rank, context, source, tag);
}

static void copy_to_buffer(struct transfer *transfer, MPI_Count offset, const void *bytes, size_t length)
{
    memcpy(container_of(transfer, struct request_pages, transfer)->buffer + offset, bytes, length);
}

static void start_receive(struct model_operation *receive)
{
    struct envelope envelope = envelope_of(receive);
    struct buffer buffer = create_request(receive);
    struct transfer *transfer = &receive->pages->transfer;
    struct unexpected *claimed = receive->claimed;
    receive->claimed = NULL;
    if (claimed)
        transfer_receive_message(transfer, envelope.context, claimed, &buffer);
    else if (receive->stride == 1 && one_in(6))
        transfer_receive_into(transfer, &envelope, receive->length, copy_to_buffer);
    else
        transfer_receive(transfer, &envelope, &buffer);
}

void model_receive(int rank)
{
    FOR_EACH_RECEIVE (receive) {
        if (receive->rank == rank && receive->claimed && one_in(3)) {
            start_receive(receive);
            return;
        }
    }
    start_receive(add_random_receive(rank));
}

void model_probe(int rank)
{
    struct model_operation *probe = add_random_receive(rank);
    struct context *context = envelope_of(probe).context;
    struct unexpected *message = unexpected_find(context, probe->peer, probe->tag);
    if (!message)
        return;
    probe->is_plain_probe = one_in(2);
    note_match(probe, (MPI_Count)message->frame.length);
    if (probe->is_plain_probe)
        return;
    unexpected_claim(context, message);
    probe->claimed = message;
}

/* NULL if the rank has none under way. */
static struct model_operation *draw_operation(int rank)
{
    bool is_send = one_in(2);
    struct model_operation *operations = is_send ? model.sends : model.receives;
    for (int i = (is_send ? model.send_count : model.receive_count) - 1; i >= 0; i--) {
        if (operations[i].rank == rank && operations[i].is_under_way && one_in(2))
            return &operations[i];
    }
    return NULL;
}

static void cancel(struct model_operation *operation)
{
    operation->is_cancel_asked = true;
    transfer_cancel(&operation->pages->transfer);
}

void model_cancel(int rank)
{
    struct model_operation *operation = draw_operation(rank);
    if (operation)
        cancel(operation);
}

void model_abandon(int rank)
{
    struct model_operation *operation = draw_operation(rank);
    if (!operation)
        return;
    operation->is_abandoned = true;
    transfer_abandon(&operation->pages->transfer, ABANDON_ERROR);
}

/* Active messages. The length of each follows from how many came before it. */

enum { MAX_ACTIVE_MESSAGE = 5000 };

static int fill_active_message(int sequence, unsigned char *bytes)
{
    int length = sequence * 1777 % MAX_ACTIVE_MESSAGE;
    for (int i = 0; i < length; i++)
        bytes[i] = payload_byte(length, i);
    return length;
}

static void on_active_message(struct process *sender, const void *bytes, size_t length)
{
    unsigned char expected[MAX_ACTIVE_MESSAGE];
    int sequence =
        model.active_messages_handled[sender->contact.id.rank][sender->engine->self->contact.id.rank]++;
    require(length == (size_t)fill_active_message(sequence, expected) && !memcmp(bytes, expected, length),
            "an active message is wrong or out of order");
}

void model_register_handlers(int rank)
{
    am_register(&simulation.ranks[rank].engine, AM_WINDOW, on_active_message);
}

void model_send_active_message(int rank)
{
    unsigned char bytes[MAX_ACTIVE_MESSAGE];
    int peer = draw(0, simulation.rank_count - 1);
    int length = fill_active_message(model.active_messages_sent[rank][peer]++, bytes);
    size_t head = (size_t)draw(0, length);
    am_send(simulation.ranks[rank].processes[peer], AM_WINDOW, bytes, head, bytes + head,
            (size_t)length - head);
}

/* The phases of a run */

void model_create(void)
{
    memset(&model, 0, sizeof model);
    require(!datatype_resized(false, datatype_predefined(MPI_BYTE), 0, 2, &model.every_other_byte),
            "the test cannot make its datatype");
}

void model_check_step(void)
{
    look_for_matches();
    for (int rank = 0; rank < simulation.rank_count; rank++) {
        if (is_open(rank))
            check_flow_control(&simulation.ranks[rank]);
    }
}

void model_check_nothing_left_to_match(void)
{
    FOR_EACH_SEND (send) {
        if (send->match || !must_be_received(send))
            continue;
        FOR_EACH_RECEIVE (receive)
            require(!is_posted(receive) || !accepts(receive, send), "a message never reaches its receive");
    }
}

void model_receive_the_rest(void)
{
    FOR_EACH_RECEIVE (receive) {
        if (receive->claimed && is_open(receive->rank))
            start_receive(receive);
    }
    /* Counted first, since a receive may take another message than the one that it is posted for. */
    int unmatched[MAX_RANKS][CONTEXT_COUNT] = {0};
    FOR_EACH_SEND (send) {
        if (!send->match && !send->is_cancelled && is_open(send->peer))
            unmatched[send->peer][send->context]++;
    }
    for (int rank = 0; rank < simulation.rank_count; rank++) {
        for (int context = 0; context < CONTEXT_COUNT; context++) {
            for (int i = 0; i < unmatched[rank][context]; i++)
                start_receive(add_receive(rank, context, MPI_ANY_SOURCE, MPI_ANY_TAG));
        }
    }
}

void model_cancel_the_rest(void)
{
    FOR_EACH_RECEIVE (receive) {
        if (!is_posted(receive))
            continue;
        require(!simulation.is_revoked[receive->context], "a receive has outlived its context");
        require(receive->peer == MPI_ANY_SOURCE || is_open(receive->peer),
                "a receive has outlived its source");
        cancel(receive);
    }
}

void model_check_all_complete(int rank)
{
    FOR_EACH_SEND (send)
        require(send->rank != rank || !send->is_under_way, "the send of %d bytes never completes",
                send->length);
    FOR_EACH_RECEIVE (receive)
        require(receive->rank != rank || !receive->is_under_way, "a receive never completes");
}

void model_check_outcome(void)
{
    FOR_EACH_SEND (send)
        require(send->match || !must_be_received(send), "the message of %d bytes is lost", send->length);
    for (int rank = 0; rank < simulation.rank_count; rank++) {
        model_check_all_complete(rank);
        for (int peer = 0; peer < simulation.rank_count; peer++) {
            if (!is_open(rank) || !is_open(peer))
                continue;
            check_credit_is_back(rank, peer);
            require(model.active_messages_sent[rank][peer] == model.active_messages_handled[rank][peer],
                    "an active message is lost");
        }
    }
}

void model_destroy(void)
{
    FOR_EACH_RECEIVE (receive) {
        if (receive->match)
            check_order(receive);
        if (receive->pages)
            munmap(receive->pages, receive->page_bytes);
    }
    FOR_EACH_SEND (send)
        munmap(send->pages, send->page_bytes);
    datatype_release(model.every_other_byte);
}
