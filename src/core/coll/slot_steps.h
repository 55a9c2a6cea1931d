/* The steps by which the ranks of a host pass data through their slots (core/engine/slot_writer.h). One
 * member publishes, and several take. Where a slot cannot be used, the same steps send and receive messages.
 *
 * Ranks are those of the host tree's `host`. A member's publications in one collective have different
 * numbers. Call with the global lock held. */
#pragma once

#include "core/coll/host_tree.h"
#include "core/coll/schedule.h"

/* Returns the first of so many numbers. Every member of the tree calls it alike, before the steps. */
static inline int slot_steps_reserve(struct schedule *schedule, const struct host_tree *tree, int count)
{
    schedule->tree = tree;
    schedule->publications += count;
    return schedule->publications - count;
}

/* The team is one of the tree's. This process is never a reader, and neither is `skipped`, which may be -1.
 */
static inline struct slot_readers readers_in(const struct team *team, int skipped)
{
    return (struct slot_readers){.team = team, .end = team->size, .skipped = skipped};
}

/* All of the team, each for its own part of the publication. */
static inline struct slot_readers readers_of_parts(const struct team *team)
{
    return (struct slot_readers){.team = team, .end = team->size, .skipped = -1, .has_parts = true};
}

/* The ranks [first, end). */
static inline struct slot_readers readers_between(int first, int end)
{
    return (struct slot_readers){.first = first, .end = end, .skipped = -1};
}

/* The whole of a publication that is as long as the buffer. */
static inline struct slot_part part_like(struct buffer buffer)
{
    return (struct slot_part){.offset = 0, .whole = buffer_bytes(buffer)};
}

/* For the functions below. */
void slot_step_issue_publish(struct schedule *schedule, int number, const struct slot_readers *readers,
                             const struct buffer *buffer);
void slot_step_issue_take(struct schedule *schedule, int number, int writer, MPI_Count whole,
                          const struct step_destination *to);

/* The buffer must stay as it is until the next schedule_wait. */
static ALWAYS_INLINE void slot_step_publish(struct schedule *schedule, int number,
                                            struct slot_readers readers, struct buffer buffer)
{
    slot_step_issue_publish(
        schedule, number,
        &(struct slot_readers){readers.team, readers.first, readers.end, readers.skipped, readers.has_parts},
        BUFFER_REFERENCE(buffer));
}

/* These are receives, which end by the next wait of either kind. */
static ALWAYS_INLINE void slot_step_take_part(struct schedule *schedule, int number, int writer,
                                              struct slot_part part, struct buffer buffer)
{
    struct step_destination to = {{buffer.address, buffer.count, buffer.datatype}, part.offset, NULL, false};
    slot_step_issue_take(schedule, number, writer, part.whole, &to);
}

/* out = the part op `right`, with no copy in between. Only where schedule_can_combine_on_arrival. */
static ALWAYS_INLINE void slot_step_combine(struct schedule *schedule, int number, int writer,
                                            struct slot_part part, const void *right, struct buffer out)
{
    struct step_destination to = {{out.address, out.count, out.datatype}, part.offset, right, true};
    slot_step_issue_take(schedule, number, writer, part.whole, &to);
}

static ALWAYS_INLINE void slot_step_take(struct schedule *schedule, int number, int writer,
                                         struct buffer buffer)
{
    slot_step_take_part(schedule, number, writer, part_like(buffer), buffer);
}

/* For schedule_request.c: a recorded STEP_PUBLISH, STEP_TAKE or STEP_TAKE_COMBINE. */
void slot_step_execute(struct schedule *schedule, const struct schedule_step *step);
