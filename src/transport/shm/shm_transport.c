/* Opens and closes the transport, handles its sockets, and prepares for sleep. */
#include "transport/shm/shm_transport.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/resource_limit.h"
#include "base/settings.h"
#include "transport/shm/connection.h"
#include "transport/shm/doorbell.h"
#include "transport/shm/pair_lifecycle.h"
#include "transport/shm/ring_channel.h"
#include "transport/shm/segment.h"
#include "transport/shm/wakeup.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <unistd.h>

static bool poll_connections(struct transport *base)
{
    struct shm_transport *transport = shm_transport_of(base);
    struct epoll_event events[2 + MAX_UNAUTHENTICATED];
    int count = epoll_wait(base->descriptor, events, array_length(events), 0);
    bool has_handshakes = false;
    for (int i = 0; i < count; i++) {
        if (events[i].data.fd != transport->wakeup_receiver) {
            has_handshakes = true;
            continue;
        }
        wakeup_receive_all(transport);
        /* The progress thread leaves the transport armed when the application returns. */
        doorbell_disarm(transport);
    }
    if (has_handshakes)
        shm_receive_handshakes(transport);
    int64_t now = clock_now();
    doorbell_check_idle_pairs(transport, now);
    bool is_due = transport->has_state_changes || now >= transport->retry_at || now >= transport->probe_at;
    return (is_due && pair_lifecycle_advance_all(transport, now)) || count > 0;
}

static int64_t arm(struct transport *base)
{
    struct shm_transport *transport = shm_transport_of(base);
    int64_t now = clock_now();
    if (transport->has_state_changes || now >= transport->retry_at)
        return 0;
    int64_t timeout = doorbell_arm(transport, now);
    return transport->retry_at == NEVER ? timeout : MIN(timeout, transport->retry_at - now);
}

static void disarm(struct transport *transport)
{
    doorbell_disarm(shm_transport_of(transport));
}

static bool reaches(const struct transport *transport, const struct contact *peer)
{
    return peer->host == container_of(transport, struct shm_transport, transport)->setup.host;
}

static struct channel *connect_to(struct transport *transport, const struct contact *peer, void *owner)
{
    return &pair_lifecycle_connect(shm_transport_of(transport), peer, owner)->channel;
}

static void close_transport(struct transport *base)
{
    struct shm_transport *transport = shm_transport_of(base);
    pair_lifecycle_close_all(transport);
    shm_stop_listening(transport);
    if (transport->segment) {
        shm_segment_unmap(transport->segment, transport->capacity);
        close(transport->memfd);
    }
    cell_pool_close(&transport->cell_pool);
    free(transport->bulk_pool);
    free(transport->staging);
    free(transport->by_index);
    close(base->descriptor);
    free(transport);
}

static bool check_settings(char *problem)
{
    if (MAX(settings.shm_eager_limit, settings.shm_oversubscribed_eager_limit) > CHANNEL_MAX_EAGER_LIMIT) {
        snprintf(problem, TRANSPORT_PROBLEM_BYTES,
                 "the eager limits of shared memory can be at most %d bytes", CHANNEL_MAX_EAGER_LIMIT);
        return false;
    }
    if (MIN(settings.shm_ring_bytes, settings.shm_oversubscribed_ring_bytes) < BULK_UNIT ||
        MAX(settings.shm_ring_bytes, settings.shm_oversubscribed_ring_bytes) > BULK_BYTES) {
        snprintf(problem, TRANSPORT_PROBLEM_BYTES, "the rings of shared memory can have from %d to %d bytes",
                 BULK_UNIT, BULK_BYTES);
        return false;
    }
    return true;
}

struct transport *shm_transport_open(const struct transport_setup *setup, uint32_t local_size, char *problem)
{
    static const struct transport_operations operations = {.reaches = reaches,
                                                           .connect = connect_to,
                                                           .poll = ring_channel_poll_all,
                                                           .poll_connections = poll_connections,
                                                           .arm = arm,
                                                           .disarm = disarm,
                                                           .close = close_transport};
    if (!check_settings(problem))
        return NULL;
    struct shm_transport *transport = memory_allocate(sizeof *transport);
    *transport = (struct shm_transport){.transport = {.operations = &operations,
                                                      .descriptor = epoll_create1(EPOLL_CLOEXEC),
                                                      .shares_memory = true,
                                                      .has_slot_area = true},
                                        .setup = *setup,
                                        .local_size = local_size,
                                        .address = shm_address_of(setup->self, &setup->key),
                                        .listener = -1,
                                        .wakeup_receiver = -1,
                                        .wakeup_sender = -1,
                                        .retry_at = NEVER,
                                        .probe_at = NEVER};
    if (transport->transport.descriptor < 0 || !shm_listen(transport)) {
        snprintf(problem, TRANSPORT_PROBLEM_BYTES, "cannot listen for the processes of this host: %s",
                 limit_explain(errno, LIMIT_DESCRIPTOR, 0).text);
        close_transport(&transport->transport);
        return NULL;
    }
    /* Under Yama, this lets the launcher's other descendants make direct copies. The parent may be a wrapper.
     */
    prctl(PR_SET_PTRACER, (unsigned long)(setup->launcher_pid ? setup->launcher_pid : getppid()));
    return &transport->transport;
}
