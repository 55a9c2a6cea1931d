/* Takes what another process of this host has published in a slot (slot_writer.h).
 *
 * The writer may have sent a plain message instead. So a reader that finds the slot empty posts a receive,
 * and has the slot watched. Failures, revocations and descriptions of waits then need to know only of the
 * receive. Call with the global lock held. */
#pragma once

#include "core/engine/slot_layout.h"
#include "core/engine/transfer.h"

/* A publication that this process is reading, in the writer's memory. */
struct slot_view {
    const void *bytes;
    size_t length;
};

/* Whether the publication is there. If so, read it and then call slot_consume. With `may_spin` it waits for
 * about as long as a few transfers of a cache line between distant cores. */
bool slot_find(struct process *writer, struct slot_address address, bool may_spin, struct slot_view *view);
/* False if what was read cannot be trusted, because the writer takes this process for terminated. */
bool slot_consume(struct process *writer, struct slot_address address);

bool slot_is_published(const struct process *writer, struct slot_address address);
/* Whether the writer ran on another processor when it published what was last read. Only for an
 * oversubscribed host. */
bool slot_writer_is_elsewhere(const struct process *writer, int processor);

/* The caller owns it. Start it with `receive` NULL. */
struct slot_watch {
    struct transfer *receive; /* NULL while it does not watch */
    struct slot_address address;
    struct slot_watch *prev, *next;
};

/* Completes the receive, which is posted and names its peer, with the publication if that comes. Call
 * slot_unwatch when the receive completes, in whatever way. */
void slot_watch(struct slot_watch *watch, struct transfer *receive, struct slot_address address);
void slot_unwatch(struct slot_watch *watch);

/* The rest is for the engine. */

struct frame;
struct lane;
struct peer;

/* FRAME_SLOT_GRANT, FRAME_SLOT_WAKE and FRAME_SLOT_SWEEP. */
void slot_reader_on_frame(struct lane *lane, const struct frame *frame);
/* Completes every watched receive that the writer has published for. A poll looks only at some. */
void slot_reader_complete_watches(const struct peer *writer);
/* Call before the lane's channel is closed. What the peer has published becomes plain messages. */
void slot_reader_leave_lane(struct lane *lane);
