/* A rig that drives a transport between two processes: the test, which is rank 0, and a partner that it
 * forks. Both sleep on the descriptor as soon as they are idle, so a lost wake-up runs into the deadline. */
#pragma once

#include "base/clock.h"
#include "base/compiler.h"
#include "base/settings.h"
#include "transport/ofi/ofi_transport.h"
#include "transport/shm/shm_transport.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>
#include <poll.h>
#include <signal.h>
#include <sodium.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define TIMEOUT (30 * SECOND)

/* Serves in both processes, where cmocka's assertions serve only in the test's. */
#define require(condition) ((condition) ? (void)0 : rig_fail(#condition, __LINE__))

enum rig_kind { RIG_NUMBERED, RIG_OFFER, RIG_TAKEN };

struct rig_header {
    uint64_t kind;
    union {
        uint64_t number;
        struct channel_region region;
    };
};

/* Shared by the two processes. */
struct rig_board {
    struct contact contacts[2];
    _Atomic uint64_t flushed; /* frames of the partner's */
};

static const char *rig_provider; /* NULL for the default */

static struct rig {
    int rank;
    pid_t partner;
    int signals[2]; /* a pair of sockets, by rank */
    struct rig_board *board;
    struct transport *transport;
    struct channel *channels[2]; /* frames are sent on the first */
    int channel_count, accepted, closed;
    int error; /* of the channel that closed last */
    uint64_t sent, received, taken;
    unsigned seed;
    int offers, get_done, failed_gets;
    struct channel_region offer;
    void *place;        /* for zero-copy payloads, or NULL */
    size_t zcopy_bytes; /* of the one that is announced and has not arrived */
    uint64_t zcopy_payloads;
    int64_t deadline;
} rig;

static inline _Noreturn void rig_fail(const char *condition, int line)
{
    fprintf(stderr, "rank %d, line %d: not %s\n", rig.rank, line, condition);
    if (rig.rank == 0)
        fail();
    _exit(1);
}

static inline uint8_t rig_pattern(uint64_t number, size_t offset)
{
    return (uint8_t)(number * 31 + offset + (offset >> 8) + (offset >> 16));
}

static inline void rig_fill(uint8_t *bytes, size_t length, uint64_t number)
{
    for (size_t i = 0; i < length; i++)
        bytes[i] = rig_pattern(number, i);
}

static inline bool rig_is_filled(const uint8_t *bytes, size_t length, uint64_t number)
{
    for (size_t i = 0; i < length; i++)
        if (bytes[i] != rig_pattern(number, i))
            return false;
    return true;
}

static inline void *rig_on_accepted(UNUSED struct transport *transport, struct channel *channel,
                                    struct process_id peer)
{
    require(process_id_equal(peer, rig.board->contacts[1 - rig.rank].id) && rig.channel_count < 2);
    rig.channels[rig.channel_count++] = channel;
    rig.accepted++;
    return &rig;
}

static inline void rig_on_received(struct channel *channel, const void *bytes, const void *payload,
                                   size_t length)
{
    const struct rig_header *header = bytes;
    require(channel->owner == &rig && !rig.zcopy_bytes);
    if (header->kind == RIG_OFFER) {
        rig.offer = header->region;
        rig.offers++;
    } else if (header->kind == RIG_TAKEN) {
        rig.taken++;
    } else {
        require(header->number == rig.received && rig_is_filled(payload, length, rig.received));
        rig.received++;
    }
}

static inline void *rig_on_place(UNUSED struct channel *channel, size_t bytes)
{
    rig.zcopy_bytes = bytes;
    return rig.place;
}

static inline void rig_on_zcopy_done(UNUSED struct channel *channel, const void *payload, size_t bytes)
{
    require(bytes == rig.zcopy_bytes && (!rig.place || payload == rig.place) &&
            rig_is_filled(payload, bytes, rig.received - 1));
    rig.zcopy_bytes = 0;
    rig.zcopy_payloads++;
}

static inline void rig_on_get_done(UNUSED struct channel *channel, void *cookie, bool succeeded)
{
    require(cookie == &rig.offer);
    rig.get_done++;
    if (!succeeded)
        rig.failed_gets++;
}

static inline void rig_close(struct channel *channel)
{
    int index = channel == rig.channels[1] ? 1 : 0;
    rig.channels[index] = NULL;
    channel->operations->close(channel);
}

static inline void rig_on_closed(struct channel *channel)
{
    rig.closed++;
    rig.error = channel->error;
    rig_close(channel);
}

static inline struct transport *rig_open_transport(bool fabric, struct contact *self)
{
    static const struct channel_events events = {.accepted = rig_on_accepted,
                                                 .received = rig_on_received,
                                                 .place = rig_on_place,
                                                 .zcopy_done = rig_on_zcopy_done,
                                                 .get_done = rig_on_get_done,
                                                 .closed = rig_on_closed};
    struct transport_setup setup = {.self = self->id,
                                    .key = self->key,
                                    .events = &events,
                                    .listen_address = getenv("TEST_IN_GUEST") ? "10.99.0.1" : "127.0.0.1",
                                    .provider = rig_provider};
    char problem[TRANSPORT_PROBLEM_BYTES];
    require(settings_load(problem));
    struct transport *transport =
        fabric ? ofi_transport_open(&setup, &self->fabric, problem) : shm_transport_open(&setup, 2, problem);
    if (!transport)
        rig_fail(problem, __LINE__);
    return transport;
}

/* Each process can tell the other that it has got so far. */
static inline void rig_signal(void)
{
    require(write(rig.signals[rig.rank], "", 1) == 1);
}

static inline void rig_await_signal(void)
{
    require(read(rig.signals[rig.rank], &(char){0}, 1) == 1);
}

/* Forks the partner, which runs `part` and exits, and opens the transport in both. */
static inline void rig_start(bool fabric, void (*part)(void), unsigned seed)
{
    rig = (struct rig){.seed = seed, .deadline = clock_now() + TIMEOUT};
    rig.board = mmap(NULL, sizeof *rig.board, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    require(rig.board != MAP_FAILED && socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, rig.signals) == 0);
    struct contact *contacts = rig.board->contacts;
    randombytes_buf(&contacts[0].id.world, sizeof contacts[0].id.world);
    randombytes_buf(&contacts[0].key, sizeof contacts[0].key);
    contacts[1] = contacts[0];
    contacts[1].id.rank = 1;
    rig.partner = fork();
    require(rig.partner >= 0);
    rig.rank = rig.partner == 0 ? 1 : 0;
    rig.seed += rig.rank;
    close(rig.signals[1 - rig.rank]);
    rig.transport = rig_open_transport(fabric, &contacts[rig.rank]);
    rig_signal();
    rig_await_signal();
    if (rig.rank == 0)
        return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    signal(SIGSEGV, SIG_DFL); /* cmocka's handler would go on to the next test */
    part();
    rig.transport->operations->close(rig.transport);
    _exit(0);
}

static inline int rig_reap(void)
{
    int status;
    require(waitpid(rig.partner, &status, 0) == rig.partner);
    rig.partner = 0;
    return status;
}

static inline void rig_kill(void)
{
    kill(rig.partner, SIGKILL);
    int status = rig_reap();
    require(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}

static inline void rig_stop(void)
{
    rig.transport->operations->close(rig.transport);
    require(!rig.partner || rig_reap() == 0);
    close(rig.signals[0]);
    munmap(rig.board, sizeof *rig.board);
}

static inline bool rig_poll(void)
{
    bool moved = rig.transport->operations->poll(rig.transport);
    return rig.transport->operations->poll_connections(rig.transport) || moved;
}

static inline void rig_step(void)
{
    int64_t left = rig.deadline - clock_now();
    require(left > 0);
    if (rig_poll())
        return;
    int64_t sleep = rig.transport->operations->arm(rig.transport);
    sleep = sleep < left ? sleep : left;
    ppoll(&(struct pollfd){.fd = rig.transport->descriptor, .events = POLLIN}, 1,
          &(struct timespec){sleep / SECOND, sleep % SECOND}, NULL);
    rig.transport->operations->disarm(rig.transport);
    require(clock_now() < rig.deadline);
}

#define rig_wait_until(condition) \
    while (!(condition))          \
    rig_step()

static inline void rig_connect_to(const struct contact *contact)
{
    rig.channels[rig.channel_count++] = rig.transport->operations->connect(rig.transport, contact, &rig);
}

static inline void rig_connect(void)
{
    rig_connect_to(&rig.board->contacts[1 - rig.rank]);
}

static inline bool rig_try_frame(struct rig_header header, size_t wanted)
{
    struct channel *channel = rig.channels[0];
    struct frame_space space;
    if (!channel || !channel->operations->reserve(channel, wanted, &space))
        return false;
    require(space.payload_bytes == wanted || (space.payload_bytes >= 1024 && space.payload_bytes < wanted));
    memcpy(space.header, &header, sizeof header);
    rig_fill(space.payload, space.payload_bytes, header.number);
    channel->operations->commit(channel);
    return true;
}

static inline bool rig_try_send(size_t wanted)
{
    bool sent = rig_try_frame((struct rig_header){.kind = RIG_NUMBERED, .number = rig.sent}, wanted);
    if (sent)
        rig.sent++;
    return sent;
}

/* Mostly small, and now and then more than a frame holds. */
static inline size_t rig_random_size(void)
{
    unsigned limit = rand_r(&rig.seed) % 16 == 0 ? 100000 : 200;
    return (unsigned)rand_r(&rig.seed) % limit;
}

static inline bool rig_try_flush(void)
{
    struct channel *channel = rig.channels[0];
    return !channel || !channel->operations->flush || channel->operations->flush(channel);
}

static inline bool rig_is_acknowledged(void)
{
    struct channel *channel = rig.channels[0];
    return !channel || !channel->operations->is_acknowledged || channel->operations->is_acknowledged(channel);
}

static inline void rig_send(size_t wanted)
{
    rig_wait_until(rig_try_send(wanted));
    rig_wait_until(rig_try_flush());
}

static inline void rig_drain_until_closed(void)
{
    if (rig.channels[0])
        rig.channels[0]->operations->drain(rig.channels[0]);
    rig_wait_until(rig.closed);
}

/* A partner's part: answers one frame, and stays until the channel closes. */
static inline void rig_echo_once(void)
{
    rig_wait_until(rig.received == 1);
    rig_send(8);
    rig_wait_until(rig.closed);
}

/* Loading libfabric is slow, so it is done once, before any partner is forked. */
static inline int rig_set_up(UNUSED void **state)
{
    struct transport *transport = rig_open_transport(true, &(struct contact){0});
    transport->operations->close(transport);
    return 0;
}
