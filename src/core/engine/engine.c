#include "core/engine/engine.h"

#include "base/clock.h"
#include "base/descriptor.h"
#include "base/settings.h"
#include "core/engine/failing.h"
#include "core/engine/finalize_query.h"
#include "core/engine/flush.h"
#include "core/engine/frame_dispatch.h"
#include "core/engine/loopback.h"
#include "core/engine/roster.h"
#include "core/engine/unexpected.h"
#include "core/runtime/error_detail.h"
#include "core/runtime/progress.h"

#include <sched.h>

/* Each peer gets an equal share of the first, within the other two. */
enum { UNEXPECTED_BUDGET = 256 << 20, LEAST_CREDIT = 256 << 10, MOST_CREDIT = 8 << 20 };

static struct transport *shared, *fabric;
static struct transport_setup transport_setup;

bool engine_shares_memory_with(const struct process *process)
{
    return shared && process->contact.host == process_self->contact.host;
}

bool engine_is_sure_to_deliver(const struct process *process)
{
    const struct peer *peer = process->peer;
    struct channel *channel = peer && peer->lane && !peer->queue ? peer->lane->channel : NULL;
    return channel && channel->operations->is_certain && channel->operations->is_certain(channel);
}

static struct channel *connect_to(struct process *process, struct lane *lane)
{
    const struct contact *contact = &process->contact;
    if (process == process_self)
        return loopback_connect(&frame_dispatch_events, lane);
    if (!process->reachable)
        return NULL;
    if (engine_shares_memory_with(process))
        return shared->operations->connect(shared, contact, lane);
    return fabric && contact->fabric.length ? fabric->operations->connect(fabric, contact, lane) : NULL;
}

static void close_lane(struct lane *lane)
{
    free(lane->notice);
    transfers_leave_lane(lane);
}

int engine_open(const struct engine_setup *setup)
{
    int64_t credit = UNEXPECTED_BUDGET / setup->world_size;
    credit = credit < LEAST_CREDIT ? LEAST_CREDIT : credit > MOST_CREDIT ? MOST_CREDIT : credit;
    peers_open(&(struct peer_setup){.connect = connect_to, .closing = close_lane, .credit = credit});
    context_retired_hook = unexpected_drop_all;
    arrival_channel_lost = setup->channel_lost;
    self_is_finalizing = false;
    process_self = process_get(setup->self.id);
    process_set_contact(process_self, &setup->self);
    descriptor_prepare();
    int error = progress_open(setup->oversubscribed);
    if (error)
        return error;
    transport_setup = (struct transport_setup){.self = setup->self.id,
                                               .key = setup->self.key,
                                               .events = &frame_dispatch_events,
                                               .oversubscribed = setup->oversubscribed};
    if (!setup->shared_memory)
        return MPI_SUCCESS;
    char reason[TRANSPORT_PROBLEM_BYTES];
    shared = shared_transport_open(&transport_setup, reason);
    if (!shared)
        return error_detail(MPI_ERR_OTHER, "%s", reason);
    progress_add_transport(shared);
    return MPI_SUCCESS;
}

int engine_open_fabric(const char *listen_address)
{
    if (fabric)
        return MPI_SUCCESS;
    char reason[TRANSPORT_PROBLEM_BYTES];
    struct transport_setup setup = transport_setup;
    setup.listen_address = listen_address;
    /* Longer than the verdict on a partition takes, and than TCP pauses after a cut that is no failure. */
    setup.timeout = settings.failure_timeout == NEVER ? 0 : 4 * settings.failure_timeout;
    fabric = fabric_transport_open(&setup, &process_self->contact.fabric, reason);
    if (!fabric)
        return error_detail(MPI_ERR_OTHER, "%s", reason);
    progress_add_transport(fabric);
    flush_enable_at_exit();
    /* A peer's first message waits for its connection to be accepted, also while this process computes. */
    progress_thread_hold();
    return MPI_SUCCESS;
}

/* Runs no work item, so that one process's end is dealt with before the next. */
static void drain(struct process *process)
{
    struct peer *peer = peer_of(process);
    peer_lose(peer);
    progress_poll_connections();
    while (peer->lanes) {
        /* Each time, since a connection may have been accepted meanwhile. */
        for (struct lane *lane = peer->lanes; lane; lane = lane->next)
            lane->channel->operations->drain(lane->channel);
        bool busy = fabric && fabric->operations->poll(fabric);
        if (!progress_poll_connections() && !busy)
            sched_yield();
    }
}

void engine_end_process(struct process *process, enum process_state state, bool fenced)
{
    if (process->state != PROCESS_LIVE || process == process_self)
        return;
    process_retain(process);
    /* Even a fenced process may have counted on what it wrote into shared memory before now. */
    if (!fenced || engine_shares_memory_with(process))
        drain(process);
    if (process->peer)
        peer_cut_off(process->peer);
    roster_mark_ended(process, state);
    transfers_fail_process(process);
    roster_announce(process);
    process_release(process);
    progress_notify();
}

bool engine_is_flushed(struct process *process)
{
    if (!process)
        return peers_are_flushed();
    return !process->peer || peer_is_flushed(process->peer);
}

void engine_disconnect(struct process *process)
{
    if (process->peer && process != process_self)
        peer_say_goodbye(process->peer);
}

void engine_leave(void)
{
    roster_set_newcomer_state(PROCESS_LEFT);
    for (struct process *process = roster_first(), *next; process; process = next) {
        process_retain(process);
        engine_end_process(process, PROCESS_LEFT, true);
        next = process->hh.next;
        process_release(process);
    }
}

void engine_rest(void)
{
    if (fabric)
        progress_thread_release();
}

void engine_resume(void)
{
    if (fabric)
        progress_thread_hold();
    self_is_finalizing = false;
    for (struct process *process = roster_first(); process; process = process->hh.next)
        if (process->peer)
            process->peer->finalizing = false;
}

bool engine_can_reach(const struct contact *contact)
{
    return (shared && contact->host == process_self->contact.host) || (fabric && contact->fabric.length);
}

bool engine_has_lost(const struct process *process)
{
    return process->peer && process->peer->lost;
}
