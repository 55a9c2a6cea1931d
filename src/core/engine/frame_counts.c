#include "core/engine/frame_counts.h"

#include "base/memory.h"
#include "core/engine/peer.h"

#include <stdlib.h>

/* A payload that is copied directly, or that follows its frame, moves although no count changes. */
static bool is_busy(const struct peer *peer)
{
    for (const struct lane *lane = peer->lanes; lane; lane = lane->next)
        if (lane->payload_due || lane->transfer || lane->message || lane->active_message || lane->unsent)
            return true;
    return peer->queue || peer->direct_copies;
}

struct blocked_peer *frame_counts_list(const struct engine *engine, uint32_t *count)
{
    const struct process *first = process_table_first(engine);
    struct blocked_peer *peers = memory_zeroed(HASH_COUNT(first), sizeof *peers);
    *count = 0;
    for (const struct process *process = first; process; process = process->hh.next)
        if (process->peer && process_is_live(process))
            peers[(*count)++] = (struct blocked_peer){.world = process->contact.id.world,
                                                      .rank = (uint32_t)process->contact.id.rank,
                                                      .frames_sent = process->peer->frames_sent,
                                                      .frames_received = process->peer->frames_received,
                                                      .is_busy = is_busy(process->peer)};
    qsort(peers, *count, sizeof *peers, blocked_peer_compare);
    return peers;
}

bool frame_counts_have_lost_peer(const struct engine *engine)
{
    for (const struct process *process = process_table_first(engine); process; process = process->hh.next)
        if (process->peer && process->peer->is_lost && process_is_live(process))
            return true;
    return false;
}
