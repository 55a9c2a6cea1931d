#include "transport/scheduled/scheduled_transport.h"

#include "base/clock.h"
#include "base/deterministic/delay.h"
#include "base/deterministic/mailbox.h"
#include "base/deterministic/redirect_time.h"
#include "base/deterministic/steps.h"
#include "base/deterministic/turn.h"
#include "base/memory.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <utlist.h>

enum {
    EAGER_LIMIT = 64 * 1024,        /* as through shared memory */
    MAX_PAYLOAD = 128 * 1024 - 128, /* so that its mail fills a block */
    WINDOW_BYTES = 256 * 1024,      /* that may be on their way in one direction */
};

/* A connection lies in the shared memory, and is never freed, since mail may still name it. */
struct connection {
    struct connection_end {
        uint32_t process;
        uint32_t program_count; /* which tells the rank's programs apart */
        bool is_closed;
        bool waits_for_room;
        size_t bytes_on_way;               /* from this end */
        int64_t last_due;                  /* of the mail from this end */
        struct scheduled_channel *channel; /* an address in that process; NULL until it has accepted */
    } ends[2];
};

struct channel_packet {
    enum { PACKET_CONNECT, PACKET_FRAME, PACKET_CLOSE } kind;
    shared_offset connection;
    uint32_t side; /* of the receiver */
    _Alignas(8) unsigned char header[FRAME_HEADER_BYTES];
    unsigned char payload[];
};

struct scheduled_channel {
    struct channel base;
    struct scheduled_transport *transport;
    struct connection *connection;
    uint32_t side;
    struct mail *reserved;
    bool knows_of_exit; /* of the peer, and has posted the closing to itself */
    bool is_draining;
    struct scheduled_channel *prev, *next;
};

struct scheduled_transport {
    struct transport base;
    struct transport_setup setup;
    enum mailbox_kind kind;
    struct scheduled_channel *channels;
    bool must_look_for_exits, has_draining_channel;
    uint64_t exit_count; /* of the job, at the last look */
};

static struct scheduled_channel *channel_of(struct channel *base)
{
    return container_of(base, struct scheduled_channel, base);
}

static struct scheduled_transport *transport_of(const struct transport *base)
{
    return container_of(base, struct scheduled_transport, base);
}

static struct connection_end *own_end(const struct scheduled_channel *channel)
{
    return &channel->connection->ends[channel->side];
}

static struct connection_end *other_end(const struct scheduled_channel *channel)
{
    return &channel->connection->ends[1 - channel->side];
}

static struct scheduled_process *process_at(const struct connection_end *end)
{
    return &shared_state->processes[end->process];
}

static bool has_exited(const struct connection_end *end)
{
    return !process_at(end)->program_pid || process_at(end)->program_count != end->program_count;
}

static struct channel_packet *body_of(struct mail *mail)
{
    return (struct channel_packet *)mail->body;
}

static struct mail *create_mail(const struct scheduled_channel *channel, int kind, size_t payload_bytes)
{
    struct mail *mail = mail_create(sizeof(struct channel_packet) + payload_bytes);
    *body_of(mail) = (struct channel_packet){
        .kind = kind, .connection = shared_offset_of(channel->connection), .side = 1 - channel->side};
    return mail;
}

/* Mail that nobody will take keeps its room, as in a real network. */
static void post(struct scheduled_channel *channel, struct mail *mail, int64_t delay)
{
    struct connection_end *own = own_end(channel), *other = other_end(channel);
    own->bytes_on_way += mail->bytes;
    own->last_due = MAX(own->last_due, turn_now() + delay);
    if (other->is_closed || has_exited(other))
        mail_free(mail);
    else
        mailbox_post(process_at(other), channel->transport->kind, mail, own->last_due);
}

static void drop_reserved(struct scheduled_channel *channel)
{
    if (channel->reserved)
        mail_free(channel->reserved);
    channel->reserved = NULL;
}

static bool reserve(struct channel *base, size_t wanted, struct frame_space *space)
{
    struct scheduled_channel *channel = channel_of(base);
    if (own_end(channel)->bytes_on_way >= WINDOW_BYTES) {
        own_end(channel)->waits_for_room = true;
        return false;
    }
    drop_reserved(channel);
    size_t bytes = MIN(wanted, (size_t)MAX_PAYLOAD);
    channel->reserved = create_mail(channel, PACKET_FRAME, bytes);
    struct channel_packet *body = body_of(channel->reserved);
    *space = (struct frame_space){.header = body->header, .payload = body->payload, .payload_bytes = bytes};
    return true;
}

static void commit(struct channel *base)
{
    struct scheduled_channel *channel = channel_of(base);
    post(channel, channel->reserved, delay_choose(DELAY_MESSAGE, process_at(other_end(channel))));
    channel->reserved = NULL;
    scheduled_yield_reset();
}

static void drain(struct channel *base)
{
    channel_of(base)->is_draining = true;
    channel_of(base)->transport->has_draining_channel = true;
}

static void close_channel(struct channel *base)
{
    struct scheduled_channel *channel = channel_of(base);
    drop_reserved(channel);
    post(channel, create_mail(channel, PACKET_CLOSE, 0), 0);
    own_end(channel)->is_closed = true;
    own_end(channel)->channel = NULL;
    DL_DELETE(channel->transport->channels, channel);
    free(channel);
}

static struct scheduled_channel *create_channel(struct scheduled_transport *transport,
                                                struct connection *connection, uint32_t side)
{
    static const struct channel_operations operations = {
        .reserve = reserve, .commit = commit, .drain = drain, .close = close_channel};
    struct scheduled_channel *channel = memory_allocate(sizeof *channel);
    *channel = (struct scheduled_channel){.base = {.operations = &operations, .eager_limit = EAGER_LIMIT},
                                          .transport = transport,
                                          .connection = connection,
                                          .side = side};
    own_end(channel)->channel = channel;
    DL_APPEND(transport->channels, channel);
    transport->must_look_for_exits |= has_exited(other_end(channel));
    return channel;
}

static bool reaches(const struct transport *base, const struct contact *peer)
{
    return (peer->host == transport_of(base)->setup.host) == base->shares_memory;
}

/* For a process that is gone it gives mpiexec's front end, which has no program and so counts as exited. */
static const struct scheduled_process *find_process(struct process_id id)
{
    for (uint32_t i = 0; i < shared_state->live_count; i++)
        if (live_process(i)->is_rank && process_id_equal(live_process(i)->id, id))
            return live_process(i);
    return &shared_state->processes[0];
}

static struct channel *connect_to(struct transport *base, const struct contact *peer, void *owner)
{
    const struct scheduled_process *process = find_process(peer->id);
    struct connection *connection = shared_pointer(shared_allocate(sizeof *connection));
    *connection = (struct connection){
        {{.process = process_index_of(own_process), .program_count = own_process->program_count},
         {.process = process_index_of(process), .program_count = process->program_count}}};
    struct scheduled_channel *channel = create_channel(transport_of(base), connection, 0);
    channel->base.owner = owner;
    /* With no delay, so that a drain finds every channel on which a dead peer had sent. */
    post(channel, create_mail(channel, PACKET_CONNECT, 0), 0);
    return &channel->base;
}

static void accept_connection(struct scheduled_transport *transport, struct connection *connection)
{
    struct scheduled_channel *channel = create_channel(transport, connection, 1);
    channel->base.owner = transport->setup.events->accepted(&transport->base, &channel->base,
                                                            process_at(other_end(channel))->id);
    if (!channel->base.owner)
        close_channel(&channel->base);
}

/* It has been taken from the mailbox. */
static void deliver(struct scheduled_transport *transport, struct mail *mail)
{
    const struct channel_packet *body = body_of(mail);
    struct connection *connection = shared_pointer(body->connection);
    struct scheduled_channel *channel = connection->ends[body->side].channel;
    struct connection_end *sender = &connection->ends[1 - body->side];
    sender->bytes_on_way -= MIN(sender->bytes_on_way, mail->bytes);
    if (sender->waits_for_room)
        mailbox_signal(process_at(sender), transport->kind);
    sender->waits_for_room = false;
    size_t payload_bytes = mail->bytes - sizeof *body;
    if (body->kind == PACKET_CONNECT) {
        accept_connection(transport, connection);
    } else if (channel && body->kind == PACKET_FRAME) {
        steps_note_frame(process_at(sender), payload_bytes);
        scheduled_yield_reset();
        transport->setup.events->received(&channel->base, body->header, body->payload, payload_bytes);
    } else if (channel) {
        transport->setup.events->closed(&channel->base);
    }
    mail_free(mail);
}

/* A process that exits closes nothing, so its peers do that for it, behind what it had sent. */
static void look_for_exits(struct scheduled_transport *transport)
{
    if (!transport->must_look_for_exits && transport->exit_count == shared_state->exit_count)
        return;
    transport->must_look_for_exits = false;
    transport->exit_count = shared_state->exit_count;
    struct scheduled_channel *channel;
    DL_FOREACH (transport->channels, channel) {
        if (channel->knows_of_exit || !has_exited(other_end(channel)))
            continue;
        channel->knows_of_exit = true;
        struct mail *mail = create_mail(channel, PACKET_CLOSE, 0);
        body_of(mail)->side = channel->side;
        int64_t due = turn_now() + delay_choose(DELAY_NEWS, NULL);
        mailbox_post(own_process, transport->kind, mail, MAX(due, other_end(channel)->last_due));
    }
}

static bool poll_frames(struct transport *base)
{
    struct scheduled_transport *transport = transport_of(base);
    mailbox_take_signal(transport->kind);
    look_for_exits(transport);
    bool busy = false;
    for (struct mail *mail; (mail = mailbox_take(transport->kind)); busy = true)
        deliver(transport, mail);
    return busy;
}

static struct mail *first_mail_for(const struct scheduled_channel *channel)
{
    struct mail *mail = mailbox_first(channel->transport->kind);
    while (mail && (body_of(mail)->connection != shared_offset_of(channel->connection) ||
                    body_of(mail)->side != channel->side))
        mail = shared_pointer(mail->next);
    return mail;
}

/* Takes one step. Any event may close any channel, so the search begins anew each time. */
static bool drain_some(struct scheduled_transport *transport)
{
    struct scheduled_channel *channel = transport->channels;
    while (channel && !channel->is_draining)
        channel = channel->next;
    if (!channel)
        return false;
    struct mail *mail = first_mail_for(channel);
    if (mail) {
        mailbox_remove(transport->kind, mail);
        deliver(transport, mail);
    } else {
        transport->setup.events->closed(&channel->base);
    }
    return true;
}

static bool poll_connections(struct transport *base)
{
    struct scheduled_transport *transport = transport_of(base);
    bool busy = poll_frames(base);
    while (transport->has_draining_channel && drain_some(transport))
        busy = true;
    transport->has_draining_channel = false;
    return busy;
}

static int64_t arm(struct transport *base)
{
    const struct scheduled_transport *transport = transport_of(base);
    bool has_work = transport->must_look_for_exits || transport->has_draining_channel ||
                    transport->exit_count != shared_state->exit_count;
    return has_work ? 0 : NEVER;
}

static void disarm(UNUSED struct transport *base)
{
}

static void close_transport(struct transport *base)
{
    struct scheduled_transport *transport = transport_of(base);
    struct scheduled_channel *channel, *next;
    DL_FOREACH_SAFE (transport->channels, channel, next)
        close_channel(&channel->base);
    mailbox_close(transport->kind);
    free(transport);
}

struct transport *scheduled_transport_open(const struct transport_setup *setup, bool is_within_host)
{
    static const struct transport_operations operations = {.reaches = reaches,
                                                           .connect = connect_to,
                                                           .poll = poll_frames,
                                                           .poll_connections = poll_connections,
                                                           .arm = arm,
                                                           .disarm = disarm,
                                                           .close = close_transport};
    enum mailbox_kind kind = is_within_host ? MAILBOX_HOST_FRAMES : MAILBOX_NETWORK_FRAMES;
    int descriptor = mailbox_open(kind);
    if (descriptor < 0)
        return NULL;
    struct scheduled_transport *transport = memory_allocate(sizeof *transport);
    *transport = (struct scheduled_transport){.base = {.operations = &operations,
                                                       .descriptor = descriptor,
                                                       .shares_memory = is_within_host,
                                                       .accepts_unpolled = true},
                                              .setup = *setup,
                                              .kind = kind};
    return &transport->base;
}
