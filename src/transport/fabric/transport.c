/* The transport as the engine sees it: polling the queues, and sleeping without missing anything. */
#include "transport/fabric/fabric.h"

#include "base/memory.h"
#include "transport/fabric/socket.h"
#include "transport/shortage.h"

#include <errno.h>
#include <sodium.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>
#include <utlist.h>

enum { COMPLETION_BATCH = 16, EVENT_BATCH = 16 };

/* Nothing signals that a socket's bytes are acknowledged, so that is looked at now and then. */
#define SHORTEST_NAP (50 * MICROSECOND)
#define LONGEST_NAP (10 * MILLISECOND)
/* Strangers, whom anyone can send, may hold the last descriptors for a moment. */
#define ACCEPT_TIMEOUT SECOND

static struct fabric *fabric_of(struct transport *transport)
{
    return container_of(transport, struct fabric, transport);
}

void fabric_wake(struct fabric *fabric)
{
    if (unlikely(fabric->armed) && !fabric->rung)
        fabric->rung = eventfd_write(fabric->bell, 1) == 0;
}

static void list_as_busy(struct connection *connection, enum busyness busyness)
{
    if (connection->busyness == CONNECTION_IDLE)
        DL_APPEND2(connection->fabric->busy, connection, busy_prev, busy_next);
    connection->busyness = busyness;
}

void fabric_mark_busy(struct connection *connection)
{
    if (connection->state == CONNECTION_CLOSED)
        return;
    list_as_busy(connection, CONNECTION_HAS_WORK);
    fabric_wake(connection->fabric);
}

void fabric_mark_retrying(struct connection *connection)
{
    if (connection->busyness != CONNECTION_IDLE)
        return;
    list_as_busy(connection, CONNECTION_RETRYING);
    fabric_wake(connection->fabric);
}

/* Call before anything that lets the provider look at its sockets. */
static void forget_errors(const struct fabric *fabric)
{
    if (fabric->reset_watch >= 0)
        socket_forget_resets(fabric->reset_watch);
    /* The provider tcp consults errno when a handshake meets the end of the file, and with an old EAGAIN
     * there it tries again for ever. */
    errno = 0;
}

static void complete(void *context, size_t bytes, bool succeeded)
{
    struct operation *operation = context;
    if (operation && operation->connection->state != CONNECTION_CLOSED)
        operation->complete(operation, bytes, succeeded);
}

bool fabric_harvest(struct fabric *fabric)
{
    struct fi_cq_msg_entry entries[COMPLETION_BATCH];
    forget_errors(fabric);
    ssize_t count = fi_cq_read(fabric->provider.completions, entries, COMPLETION_BATCH);
    if (count == -FI_EAVAIL) {
        struct fi_cq_err_entry error = {0};
        if (fi_cq_readerr(fabric->provider.completions, &error, 0) <= 0)
            return true;
        const struct operation *operation = error.op_context;
        if (operation)
            connection_note_error(operation->connection, error.err);
        complete(error.op_context, 0, false);
    } else if (count <= 0) {
        return true;
    }
    for (ssize_t i = 0; i < count; i++)
        complete(entries[i].op_context, entries[i].len, true);
    fabric->progressed = true;
    fabric_wake(fabric);
    return false;
}

/* The provider tcp writes to the socket within fi_send, and queues the completion there. But fi_cq_read first
 * polls all the sockets, which would make two system calls of each blocking send. */
void fabric_harvest_sends(struct fabric *fabric)
{
    bool needs_no_system_call =
        fabric->provider.uses_sockets && fabric->reset_watch < 0 && socket_can_skip_polling();
    if (!needs_no_system_call)
        return;
    socket_skip_polling(true);
    fabric_harvest(fabric);
    socket_skip_polling(false);
}

static void serve_busy(struct fabric *fabric)
{
    /* One that is marked again goes to the end of the list, and waits for the next poll. */
    struct connection *connection;
    int count;
    DL_COUNT2(fabric->busy, connection, count, busy_next);
    while (count-- > 0 && (connection = fabric->busy)) {
        DL_DELETE2(fabric->busy, connection, busy_prev, busy_next);
        connection->busyness = CONNECTION_IDLE;
        receiver_deliver(connection);
        copier_serve(connection);
        sender_post(connection);
    }
}

static bool fabric_poll(struct transport *transport)
{
    struct fabric *fabric = fabric_of(transport);
    if (!fabric->connections)
        return false;
    fabric_harvest(fabric);
    serve_busy(fabric);
    bool progressed = fabric->progressed;
    fabric->progressed = false;
    return progressed;
}

/* The provider only logs an accept that fails, and the caller would wait for ever. It tries again at each
 * look at the event queue, which leaves the cause in errno. */
static void check_accept(struct fabric *fabric, int error)
{
    if (!shortage_is_cause_of(error))
        fabric->accept_failing_since = 0;
    else if (!fabric->accept_failing_since)
        fabric->accept_failing_since = clock_now();
    else if (clock_now() - fabric->accept_failing_since > ACCEPT_TIMEOUT)
        shortage_exit("accept a connection", error, LIMIT_DESCRIPTOR, 0);
}

static bool fabric_attend(struct transport *transport)
{
    struct fabric *fabric = fabric_of(transport);
    int events = 0;
    do
        forget_errors(fabric);
    while (connection_handle_event(fabric) && ++events < EVENT_BATCH);
    if (events < EVENT_BATCH)
        check_accept(fabric, errno);
    if (fabric->may_stall)
        stall_check(fabric);
    bool reported = connection_report_endings(fabric);
    if (fabric->closed)
        connection_free_closed(fabric);
    if (fabric->lingering)
        socket_reap_lingering(&fabric->lingering);
    return events > 0 || reported;
}

static int64_t shorter(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static int64_t longest_sleep(const struct fabric *fabric)
{
    int64_t sleep = fabric->lingering ? LONGEST_NAP : NEVER;
    if (fabric->may_stall)
        sleep = shorter(sleep, fabric->next_stall_check - clock_now());
    const struct connection *connection;
    DL_FOREACH2 (fabric->busy, connection, busy_next) {
        if (connection->busyness == CONNECTION_HAS_WORK)
            return 0;
        int64_t since = connection->sender.awaited_since;
        sleep = shorter(sleep, shorter(SHORTEST_NAP + (since ? (clock_now() - since) / 4 : 0), LONGEST_NAP));
    }
    if (!fabric->some_are_ending)
        return sleep;
    DL_FOREACH (fabric->connections, connection)
        if (connection->state == CONNECTION_BROKEN)
            return 0;
    return shorter(sleep, LONGEST_NAP);
}

static int64_t fabric_arm(struct transport *transport)
{
    struct fabric *fabric = fabric_of(transport);
    if (fabric->rung)
        eventfd_read(fabric->bell, &(eventfd_t){0});
    fabric->rung = false;
    bool nap_is_over = fabric->armed && (fabric->busy || fabric->lingering || fabric->some_are_ending);
    fabric->armed = true;
    bool has_work = nap_is_over || fabric->closed || (fabric->progressed && fabric->connections);
    int64_t sleep = has_work ? 0 : longest_sleep(fabric);
    return sleep > 0 && provider_prepare_sleep(&fabric->provider) ? sleep : 0;
}

static void fabric_disarm(struct transport *transport)
{
    fabric_of(transport)->armed = false;
}

static void fabric_close(struct transport *transport)
{
    struct fabric *fabric = fabric_of(transport);
    while (fabric->connections)
        connection_close(&fabric->connections->channel);
    connection_free_closed(fabric);
    packet_free_spares(fabric);
    provider_close(&fabric->provider);
    for (socket_reap_lingering(&fabric->lingering); fabric->lingering;
         socket_reap_lingering(&fabric->lingering))
        nanosleep(&(struct timespec){.tv_nsec = MILLISECOND}, NULL);
    handshake_dismiss(&fabric->doorman);
    int descriptors[] = {fabric->transport.descriptor, fabric->bell, fabric->reset_watch};
    for (size_t i = 0; i < array_length(descriptors); i++)
        if (descriptors[i] >= 0)
            close(descriptors[i]);
    free(fabric);
}

static bool fabric_reaches(UNUSED const struct transport *transport, const struct contact *peer)
{
    return peer->fabric.length != 0;
}

static const struct transport_operations operations = {
    .reaches = fabric_reaches,
    .connect = connection_call,
    .poll = fabric_poll,
    .poll_connections = fabric_attend,
    .arm = fabric_arm,
    .disarm = fabric_disarm,
    .close = fabric_close,
};

static bool open_descriptors(struct fabric *fabric)
{
    fabric->transport.descriptor = epoll_create1(EPOLL_CLOEXEC);
    fabric->bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (fabric->transport.descriptor < 0 || fabric->bell < 0)
        return false;
    if (fabric->provider.loses_data_on_reset && (fabric->reset_watch = epoll_create1(EPOLL_CLOEXEC)) < 0)
        return false;
    int sources[] = {fabric->bell, fabric->provider.event_descriptor, fabric->provider.completion_descriptor};
    for (size_t i = 0; i < array_length(sources); i++)
        if (epoll_ctl(fabric->transport.descriptor, EPOLL_CTL_ADD, sources[i],
                      &(struct epoll_event){.events = EPOLLIN}))
            return false;
    return !fabric->provider.signals_completions ||
           socket_move_signal(fabric->provider.completion_descriptor, fabric->transport.descriptor);
}

struct transport *fabric_transport_open(const struct transport_setup *setup, struct fabric_address *address,
                                        char *problem)
{
    if (sodium_init() < 0) {
        snprintf(problem, TRANSPORT_PROBLEM_BYTES, "cannot start libsodium");
        return NULL;
    }
    struct fabric *fabric = memory_allocate(sizeof *fabric);
    *fabric = (struct fabric){.transport.operations = &operations,
                              .events = setup->events,
                              .doorman = {.self = setup->self, .key = setup->key},
                              .reset_watch = -1,
                              .timeout = setup->timeout};
    if (!provider_open(&fabric->provider, setup->listen_address, problem)) {
        free(fabric);
        return NULL;
    }
    if (!open_descriptors(fabric)) {
        snprintf(problem, TRANSPORT_PROBLEM_BYTES, "cannot wait for the fabric: %s",
                 limit_explain(errno, LIMIT_DESCRIPTOR, 0).text);
        fabric_close(&fabric->transport);
        return NULL;
    }
    *address = fabric->provider.address;
    return &fabric->transport;
}
