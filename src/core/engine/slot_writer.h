/* Publishes a message for several processes of this host at once, in a slot of this process's shared memory.
 *
 * It never waits. A slot is taken until all its readers are done with it, and a reader must have subscribed.
 * Where either stands in the way, the caller sends plain messages with the same envelope, and a reader
 * (slot_reader.h) takes whichever comes. Call with the global lock held. */
#pragma once

#include "core/engine/slot_layout.h"
#include "core/engine/transfer.h"

/* Whether it can be among the readers of a publication. */
bool slot_writer_reaches(const struct process *process);

enum { SLOT_NO_PARTS = -1 };

/* False if there is no room. No other process may look for this address. The envelope's peer is not used, and
 * its context must not have failed.
 *
 * Unless `own_part` is SLOT_NO_PARTS, the buffer has one part more than it has readers (slot_part_start).
 * Nobody reads that one, and each reader in turn reads only the next of the others. */
bool slot_publish(const struct envelope *envelope, struct slot_address address, const struct buffer *buffer,
                  struct process *const *readers, int reader_count, int own_part);

/* After a publication: takes the cache line of the slot that will probably be next away from its old readers.
 * A reader that comes after that publication then waits for one transfer of the line, not two. */
void slot_writer_prefetch(struct engine *engine, unsigned index);

/* The rest is for the engine. */

struct lane;

/* FRAME_SLOT_SUBSCRIBE. */
void slot_writer_on_subscribe(struct lane *lane);
/* Nothing more is published for the peer. What has been stays until the peer has read it or left, or if the
 * peer is lost, until its room is needed. */
void slot_writer_forget(struct peer *peer);
