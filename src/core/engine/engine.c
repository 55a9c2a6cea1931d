#include "core/engine/engine.h"

#include "core/engine/engine_state.h"
#include "core/engine/finalize_query.h"
#include "core/engine/frame_dispatch.h"
#include "core/engine/peer_close.h"
#include "core/engine/peer_send_progress.h"
#include "core/engine/transport_selection.h"
#include "core/engine/unexpected_message.h"
#include "core/progress/progress.h"
#include "core/progress/progress_thread.h"

#include <sched.h>

/* Each peer's credit is an equal share of the budget, within these limits. */
enum { UNEXPECTED_BUDGET = 256 << 20, MIN_CREDIT = 256 << 10, MAX_CREDIT = 8 << 20 };

bool engine_can_reach(struct engine *engine, const struct contact *contact)
{
    return transport_select(engine, contact) != NULL;
}

bool engine_shares_memory_with(const struct process *process)
{
    const struct transport *transport = transport_select(process->engine, &process->contact);
    return transport && transport->shares_memory;
}

bool engine_is_sure_to_deliver(const struct process *process)
{
    const struct peer *peer = process->peer;
    if (!peer || !peer->lane || peer->queue)
        return false;
    struct channel *channel = peer->lane->channel;
    return channel->operations->is_delivery_certain && channel->operations->is_delivery_certain(channel);
}

static int64_t credit_for_each_peer(uint32_t world_size)
{
    int64_t share = UNEXPECTED_BUDGET / world_size;
    if (share < MIN_CREDIT)
        return MIN_CREDIT;
    return share > MAX_CREDIT ? MAX_CREDIT : share;
}

int engine_open(struct engine *engine, const struct engine_setup *setup)
{
    *engine = (struct engine){.setup = *setup, .initial_credit = credit_for_each_peer(setup->world_size)};
    int error = progress_open(&engine->progress,
                              &(struct progress_setup){.clock = setup->clock,
                                                       .oversubscribed = setup->self.oversubscribed,
                                                       .write_queued_frames = peers_write_queues});
    if (error)
        return error;
    context_table_open(engine);
    loopback_open(&engine->loopback, &engine->progress, &frame_dispatch_events);
    engine->self = process_get(engine, setup->self.id);
    process_set_contact(engine->self, &setup->self);
    return MPI_SUCCESS;
}

/* Over a network a peer's first message waits for its connection to be accepted, also while this process
 * computes. So the progress thread is held for as long as such a transport is in use. */
static bool needs_progress_thread(const struct transport *transport)
{
    return !transport->shares_memory && !transport->accepts_unpolled;
}

void engine_add_transport(struct engine *engine, struct transport *transport)
{
    transport->owner = engine;
    progress_add_transport(&engine->progress, transport);
    if (needs_progress_thread(transport))
        progress_thread_hold(&engine->progress);
}

static bool poll_networks(const struct engine *engine)
{
    bool busy = false;
    for (int i = 0; i < engine->progress.transport_count; i++) {
        struct transport *transport = engine->progress.transports[i];
        if (!transport->shares_memory)
            busy |= transport->operations->poll(transport);
    }
    return busy;
}

/* Runs no work item, so that one process's termination is dealt with before the next. */
static void drain(struct process *process)
{
    struct peer *peer = peer_of(process);
    peer_mark_lost(peer);
    progress_poll_connections(&process->engine->progress);
    while (peer->lanes) {
        /* Each time, since a connection may have been accepted meanwhile. */
        for (struct lane *lane = peer->lanes; lane; lane = lane->next)
            lane->channel->operations->drain(lane->channel);
        bool busy = poll_networks(process->engine);
        if (!progress_poll_connections(&process->engine->progress) && !busy)
            sched_yield();
    }
}

static void mark_terminated(struct process *process, enum termination_cause cause, bool fenced)
{
    struct engine *engine = process->engine;
    if (!process_is_live(process) || process == engine->self)
        return;
    process_retain(process);
    /* Even a fenced process may have counted on what it wrote into shared memory before now. */
    if (!fenced || engine_shares_memory_with(process))
        drain(process);
    if (process->peer)
        peer_close(process->peer);
    process_mark_terminated(process, cause);
    transfers_fail_process(process);
    process_notify_watchers(process);
    process_release(process);
    progress_notify(&engine->progress);
}

void engine_mark_terminated(struct process *process, enum termination_cause cause)
{
    mark_terminated(process, cause, termination_needs_fence(cause));
}

void engine_fence_process(struct process *process, enum termination_cause cause)
{
    mark_terminated(process, cause, true);
}

void engine_fence_all_peers(struct engine *engine)
{
    process_table_begin_fence(engine);
    struct process *next;
    for (struct process *process = engine->processes; process; process = next) {
        /* Callbacks may free other records, so the next is looked up only afterwards. */
        process_retain(process);
        engine_fence_process(process, TERMINATION_IN_SCOPE);
        next = process->hh.next;
        process_release(process);
    }
    process_table_notify_fence(engine);
    progress_notify(&engine->progress);
}

void engine_close(struct engine *engine)
{
    progress_thread_stop(&engine->progress);
    engine_fence_all_peers(engine);
    /* What is left are wildcard receives and the messages to this process itself. */
    if (engine->self->peer)
        peer_close(engine->self->peer);
    process_mark_terminated(engine->self, TERMINATION_IN_SCOPE);
    transfers_fail_all(engine, MPI_ERR_PROC_ABORTED);
    unexpected_free_claimed(engine);
    context_table_clear(engine);
    progress_flush(&engine->progress); /* frees the peers, which have no channel now */
    progress_close(&engine->progress);
    process_table_clear(engine);
    free_list_clear(&engine->small_messages);
    free(engine->inflight);
    free(engine->slot_writer);
}

const char *engine_first_connection_error(struct engine *engine)
{
    return engine->has_connection_error ? engine->first_connection_error : NULL;
}

bool engine_is_flushed(struct process *process)
{
    return !process->peer || peer_has_nothing_to_send(process->peer);
}

void engine_disconnect(struct process *process)
{
    if (process->peer && process != process->engine->self)
        peer_send_disconnect(process->peer);
}

void engine_begin_finalize(struct engine *engine)
{
    engine->is_finalizing = true;
    for (struct process *process = engine->processes; process; process = process->hh.next)
        if (process->peer)
            finalize_query_answer(process->peer);
}

void engine_suspend(struct engine *engine)
{
    for (int i = 0; i < engine->progress.transport_count; i++)
        if (needs_progress_thread(engine->progress.transports[i]))
            progress_thread_release(&engine->progress);
}

void engine_resume(struct engine *engine)
{
    for (int i = 0; i < engine->progress.transport_count; i++)
        if (needs_progress_thread(engine->progress.transports[i]))
            progress_thread_hold(&engine->progress);
    engine->is_finalizing = false;
    for (struct process *process = engine->processes; process; process = process->hh.next)
        if (process->peer)
            process->peer->finalize_query.has_answer = false;
}

void engine_note_polling(const struct process *process)
{
    for (struct lane *lane = process->peer ? process->peer->lanes : NULL; lane; lane = lane->next)
        if (lane->channel->operations->note_peer_polling)
            lane->channel->operations->note_peer_polling(lane->channel);
}

bool engine_has_lost_connection(const struct process *process)
{
    return process->peer && process->peer->is_lost;
}
