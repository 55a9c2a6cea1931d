#include "core/dynamic/accept_connect.h"

#include "base/settings.h"
#include "core/dynamic/port.h"
#include "core/engine/engine.h"
#include "core/engine/library_engine.h"
#include "core/progress/wait.h"
#include "core/runtime/error_detail.h"

#include <limits.h>
#include <utlist.h>

bool accept_connect_is_gone(const struct process *process)
{
    return !process_is_live(process) || engine_has_lost_connection(process);
}

int accept_connect_check_reachable(const struct process *owner)
{
    const struct process *self = library_engine->self;
    bool both_have_providers = owner->contact.provider && self->contact.provider;
    if (!engine_can_reach(library_engine, &owner->contact))
        return error_detail(MPI_ERR_PORT, "%s",
                            both_have_providers
                                ? "the port's job uses another provider; start both jobs with one --provider"
                                : "the port is on another host; start both jobs with --interface");
    if (IN6_IS_ADDR_V4MAPPED(&owner->member.address.ip) != IN6_IS_ADDR_V4MAPPED(&self->member.address.ip))
        return error_detail(MPI_ERR_PORT,
                            "one job listens on IPv4 and the other on IPv6; start both with one --interface");
    return MPI_SUCCESS;
}

/* The wait for a reply or a decision. */

struct answer_wait {
    uint64_t tag;
    struct process *peer;
    int64_t timeout;   /* may be NEVER */
    struct comm *comm; /* if it is given, the wait also ends when it is revoked or loses a member */
    struct timer timer;
    struct connect_message *answer;
    struct answer_wait *next;
};

static struct answer_wait *answer_waits;

void accept_connect_on_answer(struct connect_message *answer)
{
    struct answer_wait *wait;
    LL_SEARCH_SCALAR(answer_waits, wait, tag, answer->header.tag);
    if (wait) {
        connect_message_enqueue(answer);
        return;
    }
    /* Either it comes too late, or a client has given up before the server got to its request. */
    connect_message_drop_request(answer->header.tag);
    connect_message_free(answer);
}

static bool is_answer_wait_over(void *subject)
{
    struct answer_wait *wait = subject;
    wait->answer = connect_message_take(wait->tag, wait->peer);
    if (wait->answer || accept_connect_is_gone(wait->peer))
        return true;
    if (wait->timeout != NEVER && !wait->timer.is_running)
        return true;
    return wait->comm && comm_check_whole(wait->comm) != MPI_SUCCESS;
}

static void describe_answer_wait(void *subject, struct wait_description *description)
{
    const struct answer_wait *wait = subject;
    /* The server replies once it calls MPI_Comm_accept. The client, which decides, is in its call already. */
    enum wait_kind kind = connect_tag_kind(wait->tag) == CONNECT_REPLY ? WAIT_PEER_CALL : WAIT_PEER_REPLY;
    wait_description_begin(description, WAIT_ANY_OF);
    wait_description_add(description, (struct wait_node){.kind = kind, .peer = wait->peer->contact.id});
    if (wait->timeout != NEVER)
        wait_description_add(description, (struct wait_node){.kind = WAIT_TIMEOUT});
    wait_description_end(description);
}

/* NULL if the wait has ended without one. */
static struct connect_message *wait_for_answer(uint64_t tag, struct process *peer, int64_t timeout,
                                               struct comm *comm)
{
    static const struct wait_class class = {.is_over = is_answer_wait_over, .describe = describe_answer_wait};
    struct answer_wait wait = {.tag = tag, .peer = peer, .timeout = timeout, .comm = comm};
    LL_PREPEND(answer_waits, &wait);
    if (timeout != NEVER)
        progress_start_timer(library_progress, &wait.timer, timeout);
    wait_until(library_progress, &class, &wait);
    progress_stop_timer(library_progress, &wait.timer);
    if (!wait.answer) {
        /* If this process was stopped for a while, the timer fires before what came meanwhile is read. */
        progress_poll(library_progress);
        wait.answer = connect_message_take(tag, peer);
    }
    LL_DELETE(answer_waits, &wait);
    return wait.answer;
}

/* The server. */

struct request_wait {
    uint64_t tag;
    const struct expected_client *client;
    struct connect_exchange *exchange; /* gets the request, or the error */
};

static bool is_request_wait_over(void *subject)
{
    const struct request_wait *wait = subject;
    struct connect_exchange *exchange = wait->exchange;
    exchange->received = connect_message_take(wait->tag, NULL);
    if (exchange->received)
        return true;
    if (port_is_open(wait->tag))
        exchange->error = wait->client->check(wait->client->state);
    else
        exchange->error = error_detail(MPI_ERR_PORT, "the port has been closed");
    return exchange->error != MPI_SUCCESS;
}

static void describe_request_wait(void *subject, struct wait_description *description)
{
    const struct request_wait *wait = subject;
    struct process_id client = wait->client->id;
    wait_description_add(
        description, (struct wait_node){.kind = client.world ? WAIT_PEER_CALL : WAIT_CLIENT, .peer = client});
}

/* False if the client has given up or is gone. */
static bool reply_to_request(struct connect_exchange *exchange, const struct group *group)
{
    const struct connect_header *request = &exchange->received->header;
    struct process *client = exchange->received->sender;
    if (accept_connect_is_gone(client))
        return false;
    exchange->own_nonce = context_draw_nonce(library_engine);
    connect_message_send(client, connect_tag(CONNECT_REPLY, request->nonce), exchange->own_nonce, group);
    struct connect_message *decision = wait_for_answer(connect_tag(CONNECT_DECISION, request->nonce), client,
                                                       settings.failure_timeout, NULL);
    /* A leader that has died or frozen after the reply may have passed it to its group. It then counts as
     * accepted, and is found like any failed peer. */
    if (!decision)
        return request->size > 1 || !accept_connect_is_gone(client);
    bool has_agreed = decision->header.error == MPI_SUCCESS;
    connect_message_free(decision);
    return has_agreed;
}

struct connect_exchange accept_as_leader(const char *name, const struct group *group,
                                         const struct expected_client *client)
{
    static const struct wait_class class = {.is_over = is_request_wait_over,
                                            .describe = describe_request_wait};
    struct port_address port = {0};
    struct connect_exchange exchange = {.error = port_parse_own_name(name, &port)};
    if (exchange.error)
        return exchange;
    struct request_wait wait = {.tag = port_request_tag(&port), .client = client, .exchange = &exchange};
    for (;;) {
        wait_until(library_progress, &class, &wait);
        if (exchange.error || reply_to_request(&exchange, group))
            return exchange;
        connect_message_free(exchange.received);
    }
}

static int check_own_group(void *comm)
{
    return comm_check_whole(comm);
}

int accept_at_port(const char *name, int root, struct comm *comm, struct comm **result)
{
    struct expected_client anyone = {.check = check_own_group, .state = comm};
    struct connect_exchange exchange = {0};
    if (comm->rank == root)
        exchange = accept_as_leader(name, comm->group, &anyone);
    return connect_exchange_finish(exchange, root, comm, result);
}

/* The client. */

static int explain_missing_reply(const struct process *server)
{
    if (accept_connect_is_gone(server))
        return error_detail(MPI_ERR_PORT, "the process that opened the port is gone");
    return error_detail(MPI_ERR_PORT, "nobody has accepted in time; see --connect-timeout");
}

static struct connect_exchange request_and_decide(struct process *server, uint64_t request_tag,
                                                  struct comm *comm, int64_t timeout)
{
    uint64_t nonce = context_draw_nonce(library_engine);
    struct connect_exchange exchange = {.own_nonce = nonce};
    connect_message_send(server, request_tag, nonce, comm->group);
    exchange.received = wait_for_answer(connect_tag(CONNECT_REPLY, nonce), server, timeout, comm);
    if (exchange.received && exchange.received->header.error) {
        exchange.error = error_detail(MPI_ERR_PORT, "the port is closed");
        return exchange;
    }
    exchange.error = comm_check_whole(comm);
    if (!exchange.error && !exchange.received)
        exchange.error = explain_missing_reply(server);
    connect_message_answer(server, connect_tag(CONNECT_DECISION, nonce), exchange.error);
    progress_flush(library_progress);
    return exchange;
}

static struct connect_exchange connect_as_leader(const char *name, struct comm *comm, int64_t timeout)
{
    struct port_address port = {0};
    struct connect_exchange exchange = {.error = port_parse_name(name, &port)};
    if (exchange.error)
        return exchange;
    struct process *server = process_address_resolve(&port.owner);
    exchange.error = accept_connect_check_reachable(server);
    if (!exchange.error)
        exchange = request_and_decide(server, port_request_tag(&port), comm, timeout);
    process_release(server);
    return exchange;
}

int connect_with_timeout(const char *name, int64_t timeout, int root, struct comm *comm, struct comm **result)
{
    struct connect_exchange exchange = {0};
    if (comm->rank == root)
        exchange = connect_as_leader(name, comm, timeout);
    return connect_exchange_finish(exchange, root, comm, result);
}

static int64_t connect_timeout(const struct info *info)
{
    long long seconds = info_find_integer(info, "timeout", 0);
    if (seconds <= 0)
        return settings.connect_timeout;
    return seconds > INT_MAX ? NEVER : seconds * SECOND;
}

int connect_to_port(const char *name, struct info *info, int root, struct comm *comm, struct comm **result)
{
    return connect_with_timeout(name, connect_timeout(info), root, comm, result);
}
