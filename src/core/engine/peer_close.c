#include "core/engine/peer_close.h"

#include "core/engine/control_frame.h"
#include "core/engine/slot_reader.h"
#include "core/engine/slot_writer.h"
#include "core/engine/transfer.h"

#include <utlist.h>

void peer_close_lane(struct lane *lane)
{
    struct peer *peer = lane->peer;
    LL_DELETE(peer->lanes, lane);
    if (peer->lane == lane)
        peer->lane = NULL;
    if (peer->rts_lane == lane)
        peer->rts_lane = NULL;
    peer_mark_busy(peer);
    slot_reader_leave_lane(lane);
    if (!peer->lanes)
        slot_writer_forget(peer);
    /* A lost peer's termination will fail the unsent items. After a disconnect nothing would complete them,
     * so they count as sent. */
    lane_report_sent(lane, peer->is_lost ? lane->channel->frames_sent : UINT64_MAX);
    free(lane->active_message);
    transfers_close_channel(lane);
    free(lane);
}

void peer_mark_lost(struct peer *peer)
{
    peer->is_lost = true;
    peer->lane = NULL;
    slot_writer_forget(peer);
    control_frame_drop_queued(peer);
    peer_mark_busy(peer);
}

void peer_close(struct peer *peer)
{
    peer_mark_lost(peer);
    while (peer->lanes)
        // NOLINTNEXTLINE(*Malloc): closing takes the lane off the list
        peer_close_lane(peer->lanes);
}

void peer_send_disconnect(struct peer *peer)
{
    slot_writer_forget(peer);
    if (peer->lane)
        control_frame_send(peer->process, (struct frame){.kind = FRAME_DISCONNECT});
}

void peer_on_disconnect(struct lane *lane)
{
    struct peer *peer = lane->peer;
    bool is_answer = lane->has_sent_disconnect;
    /* The frame came on one lane, and holds for all of the same age: an answer is for those that were there
     * when this side disconnected, not for one that has been connected since. */
    for (struct lane *each = peer->lanes; each; each = each->next)
        if (each->has_sent_disconnect == is_answer)
            each->has_received_disconnect = true;
    peer_mark_busy(peer);
    if (!is_answer)
        peer_send_disconnect(peer);
}

void peer_close_disconnected_lanes(struct peer *peer)
{
    struct lane *lane, *next;
    LL_FOREACH_SAFE (peer->lanes, lane, next) {
        if (lane->has_sent_disconnect && lane->has_received_disconnect)
            peer_close_lane(lane);
    }
}
