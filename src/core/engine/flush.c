/* When a process ends with unread bytes in a socket, or gets more afterwards, its kernel resets the
 * connection and drops all that the peer's host has not acknowledged. So a process that can choose when it
 * ends waits for the acknowledgements first. */
#include "core/engine/flush.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/settings.h"
#include "core/engine/engine.h"
#include "core/engine/peer.h"
#include "core/engine/roster.h"
#include "core/runtime/global_lock.h"
#include "core/runtime/library_phase.h"
#include "core/runtime/progress.h"

#include <stdlib.h>
#include <unistd.h>
#include <utlist.h>

/* A ring is emptied only when the peer calls MPI, so frames that wait for room in one get only this long. */
#define RING_TIMEOUT (100 * MILLISECOND)
/* Enough for TCP to send a segment four times. */
#define EXIT_TIMEOUT (3500 * MILLISECOND)
#define EXIT_LOOK_INTERVAL MILLISECOND

static bool is_acknowledged(const struct peer *peer)
{
    for (const struct lane *lane = peer->lanes; lane; lane = lane->next) {
        struct channel *channel = lane->channel;
        if (channel->operations->is_acknowledged && !channel->operations->is_acknowledged(channel))
            return false;
    }
    return true;
}

/* An item in a peer's queue that stays there until all before it is acknowledged. It holds back later frames,
 * such as the answers to a peer that keeps reading a window, which could otherwise prolong the wait for ever.
 */
struct marker {
    struct outgoing outgoing;
    struct process *process; /* a reference */
    bool passed;
    struct marker *next;
};

static bool marker_may_pass(UNUSED struct outgoing *outgoing, struct peer *peer)
{
    return peer->lost || (!peer_holds_frames(peer) && is_acknowledged(peer));
}

static void marker_pass(struct outgoing *outgoing)
{
    container_of(outgoing, struct marker, outgoing)->passed = true;
}

static struct marker *place_markers(void)
{
    struct marker *markers = NULL;
    for (struct process *process = roster_first(); process; process = process->hh.next) {
        struct peer *peer = process->peer;
        if (!peer || !peer->lane || !peer->lane->channel->operations->flush)
            continue;
        struct marker *marker = memory_allocate(sizeof *marker);
        *marker = (struct marker){.outgoing = {.write = marker_may_pass, .written = marker_pass},
                                  .process = process_retain(process)};
        LL_PREPEND(markers, marker);
        peer_enqueue(peer, &marker->outgoing);
    }
    return markers;
}

static bool is_running(const struct timer *timer)
{
    return timer->prev != NULL;
}

static void await_marker(struct marker *marker, const struct timer *timeout)
{
    /* A peer is not freed while its queue holds the marker. */
    struct waiter waiter = {0};
    while (!marker->passed && !marker->process->peer->lost && is_running(timeout))
        progress_wait(&waiter);
    if (!marker->passed)
        peer_dequeue(marker->process->peer, &marker->outgoing);
    process_release(marker->process);
    free(marker);
}

void engine_flush(void)
{
    /* A peer that is stopped takes nothing more, and under a debugger it never counts as failed. */
    struct timer network_timer = {0}, ring_timer = {0};
    progress_start_timer(&network_timer,
                         settings.quit_grace == NEVER ? NEVER : clock_now() + settings.quit_grace);
    progress_start_timer(&ring_timer, clock_now() + RING_TIMEOUT);
    struct marker *markers = place_markers(), *marker, *next;
    LL_FOREACH_SAFE (markers, marker, next)
        await_marker(marker, &network_timer);
    progress_stop_timer(&network_timer);
    struct waiter waiter = {0};
    while (is_running(&ring_timer) && !peers_are_flushed())
        progress_wait(&waiter);
    progress_stop_timer(&ring_timer);
}

static pid_t pid_to_flush; /* a forked child has the sockets too, but they are not its to wait for */

void flush_enable_at_exit(void)
{
    pid_to_flush = getpid();
}

/* Whether the process may go on without this one, and so may want its last messages. */
static bool outlives_this_exit(const struct process *process)
{
    if (library_phase == PHASE_ACTIVE)
        return settings.on_failure == ON_FAILURE_CONTINUE;
    /* The processes of this world have passed MPI_Finalize too. */
    return process->contact.id.world != process_self->contact.id.world;
}

static bool may_exit(void)
{
    for (struct process *process = roster_first(); process; process = process->hh.next)
        if (process->peer && outlives_this_exit(process) && !is_acknowledged(process->peer))
            return false;
    return true;
}

/* A destructor runs after all exit handlers, any of which may still use MPI. It must not poll, since the
 * buffers of pending operations may be gone. A quitter, which has seized the global lock, has closed its
 * channels.
 */
__attribute__((destructor)) static void flush_at_exit(void)
{
    if (pid_to_flush != getpid() || global_lock_has_stopped_others())
        return;
    if (library_phase == PHASE_ACTIVE && settings.on_failure != ON_FAILURE_CONTINUE)
        return;
    int64_t deadline = clock_now() + EXIT_TIMEOUT;
    if (!global_lock_stop_others(EXIT_TIMEOUT))
        return;
    while (!may_exit() && clock_now() < deadline)
        nanosleep(&(struct timespec){.tv_nsec = EXIT_LOOK_INTERVAL}, NULL);
}
