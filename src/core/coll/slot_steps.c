#include "core/coll/slot_steps.h"

#include "base/settings.h"
#include "base/tracepoint.h"
#include "core/coll/coll_state.h"
#include "core/engine/library_engine.h"
#include "core/engine/slot_writer.h"

#include <sched.h>
#include <sys/param.h>

enum {
    /* Successive collectives start this many slots apart, so that the few publications of one do not stand in
     * the way of the next. It shares no factor with SLOT_COUNT. */
    SLOTS_PER_COLLECTIVE = 5,
    SOURCE_OF_PUBLICATION = 1 << 30, /* above every rank */
    /* A process that always finds its slots filled never waits, and must still serve its other peers. */
    TAKES_PER_POLL = 64,
};

/* A spin for a slot polls nothing else, although the writer may have failed, have sent messages instead, or
 * need an answer first. */
#define LONGEST_SPIN (50 * MICROSECOND)

/* 2^64 over the golden ratio, whose multiples stay far apart. */
#define KEYS_PER_COLLECTIVE UINT64_C(0x9e3779b97f4a7c15)

/* The numbers of a persistent collective go on from one start to the next. */
static uint64_t running_number(const struct schedule *schedule, int number)
{
    return schedule->earlier_starts * (uint64_t)schedule->publications + (uint64_t)number;
}

static struct slot_address address_of(const struct schedule *schedule, int number)
{
    uint64_t running = running_number(schedule, number);
    uint64_t context = schedule->comm->collective->id;
    uint64_t key = context + schedule->serial * KEYS_PER_COLLECTIVE + running;
    uint64_t first_slot = context + schedule->serial / TAG_SERIES_COUNT * SLOTS_PER_COLLECTIVE;
    return (struct slot_address){.key = key ? key : UINT64_MAX, .index = (first_slot + running) % SLOT_COUNT};
}

/* Slots and messages may overtake each other, so no two publications that can be under way together have the
 * same envelope. */
static struct envelope envelope_of(const struct schedule *schedule, int number, int writer,
                                   struct process *peer)
{
    uint64_t distinction =
        running_number(schedule, number) * (uint64_t)schedule->tree->host.size + (uint64_t)writer;
    return (struct envelope){.context = schedule->comm->collective,
                             .peer = peer,
                             .source = SOURCE_OF_PUBLICATION | (int)(distinction % SOURCE_OF_PUBLICATION),
                             .tag = schedule->tag};
}

static struct process *process_of(const struct schedule *schedule, int rank)
{
    return group_process(schedule->participants.first, team_peer(&schedule->tree->host, rank));
}

/* Publishing */

/* NULL if the one at this index is left out. */
static struct process *reader_at(const struct schedule *schedule, const struct slot_readers *readers,
                                 int index)
{
    int rank = readers->team ? team_peer(readers->team, index) : index;
    return rank == schedule->tree->host.rank || rank == readers->skipped ? NULL : process_of(schedule, rank);
}

/* The slot is for all readers or none: one that has only just subscribed could not tell that it is not meant.
 */
static bool try_slot(struct schedule *schedule, int number, const struct envelope *envelope,
                     const struct slot_readers *readers, const struct buffer *buffer)
{
    struct process *subscribers[SLOT_MAX_READERS];
    int count = 0;
    for (int i = readers->first; i < readers->end; i++) {
        struct process *reader = reader_at(schedule, readers, i);
        if (reader && unlikely(!slot_writer_reaches(reader)))
            return false;
        if (reader)
            subscribers[count++] = reader;
    }
    if (!count)
        return true;
    struct slot_address address = address_of(schedule, number);
    int own_part = readers->has_parts ? readers->team->rank : SLOT_NO_PARTS;
    if (unlikely(!slot_publish(envelope, address, buffer, subscribers, count, own_part)))
        return false;
    unsigned to_next =
        schedule->serial & TAG_SERIES_PERSISTENT ? (unsigned)schedule->publications : SLOTS_PER_COLLECTIVE;
    slot_writer_prefetch(library_engine, (address.index + to_next) % SLOT_COUNT);
    return true;
}

static void execute_publish(struct schedule *schedule, int number, const struct slot_readers *readers,
                            const struct buffer *buffer)
{
    struct envelope envelope = envelope_of(schedule, number, schedule->tree->host.rank, NULL);
    bool has_failed = schedule->error || envelope.context->error;
    if (unlikely(has_failed || !try_slot(schedule, number, &envelope, readers, buffer))) {
        for (int i = readers->first; i < readers->end; i++) {
            envelope.peer = reader_at(schedule, readers, i);
            if (envelope.peer)
                schedule_send_now(schedule, &envelope, buffer);
        }
    }
    trace_point(POINT_MID_COLLECTIVE);
}

/* Taking */

static __attribute__((noinline)) void post_and_watch(struct schedule *schedule, int number, int writer,
                                                     MPI_Count whole, const struct step_destination *to)
{
    struct envelope envelope = envelope_of(schedule, number, writer, process_of(schedule, writer));
    struct schedule_transfer *entry = schedule_add_receive(schedule);
    entry->destination = *to;
    /* A plain receive may be copied directly. */
    if (!to->combines && buffer_bytes(to->buffer) == whole)
        transfer_receive(&entry->transfer, &envelope, &to->buffer);
    else
        transfer_receive_into(&entry->transfer, &envelope, whole, schedule_store_arrival);
    if (transfer_is_posted(&entry->transfer))
        slot_watch(&entry->watch, &entry->transfer, address_of(schedule, number));
}

static void poll_now_and_then(void)
{
    static unsigned takes;
    if (unlikely(++takes % TAKES_PER_POLL == 0))
        progress_poll(library_progress);
}

/* Whether all others on this processor have published, and so have nothing to do but wait too. */
static bool is_last_on_processor(const struct schedule *schedule, struct slot_address address)
{
    const struct team *host = &schedule->tree->host;
    /* A rank that is no member may have work. */
    if ((uint32_t)host->size != library_progress->ranks_to_balance)
        return false;
    int processor = sched_getcpu();
    for (int rank = 0; rank < host->size; rank++) {
        if (rank == host->rank)
            continue;
        const struct process *member = process_of(schedule, rank);
        if (!slot_writer_is_elsewhere(member, processor) && !slot_is_published(member, address))
            return false;
    }
    return true;
}

/* On an oversubscribed host a yield costs a round of all the ranks on this processor. */
static void spin_if_last_on_processor(struct schedule *schedule, const struct process *writer,
                                      struct slot_address address)
{
    if (schedule->only_yields || slot_is_published(writer, address))
        return;
    schedule->only_yields = !is_last_on_processor(schedule, address);
    if (schedule->only_yields)
        return;
    int64_t end = clock_now() + MIN(settings.spin_time, LONGEST_SPIN);
    while (!schedule->only_yields && !slot_is_published(writer, address))
        schedule->only_yields = clock_now() > end;
}

static void execute_take(struct schedule *schedule, int number, int writer, MPI_Count whole,
                         const struct step_destination *to)
{
    if (!schedule->recording)
        poll_now_and_then();
    if (unlikely(schedule->abandoned))
        return;
    /* After an error the publication is still taken, so that its writer can go on, but not kept. */
    struct step_destination nowhere;
    if (unlikely(schedule->error)) {
        nowhere = (struct step_destination){.buffer = buffer_of_bytes(NULL, 0)};
        to = &nowhere;
        whole = 0;
    }
    struct process *process = process_of(schedule, writer);
    struct slot_address address = address_of(schedule, number);
    bool may_spin = !schedule->recording && !library_progress->setup.oversubscribed;
    if (!schedule->recording && !may_spin)
        spin_if_last_on_processor(schedule, process, address);
    struct slot_view view;
    if (likely(!schedule->comm->collective->error) && slot_find(process, address, may_spin, &view)) {
        schedule_store(schedule, to, 0, view.bytes, view.length);
        if (unlikely((MPI_Count)view.length > whole))
            schedule_fail(schedule, MPI_ERR_TRUNCATE, process);
        if (likely(slot_consume(process, address)))
            return;
    }
    post_and_watch(schedule, number, writer, whole, to);
}

void slot_step_execute(struct schedule *schedule, const struct schedule_step *step)
{
    if (step->kind == STEP_PUBLISH)
        execute_publish(schedule, step->number, &step->readers, &step->buffer);
    else
        execute_take(schedule, step->number, step->peer, step->part.whole,
                     &(struct step_destination){*BUFFER_REFERENCE(step->buffer), step->part.offset,
                                                step->right, step->kind == STEP_TAKE_COMBINE});
}

/* Issuing */

void slot_step_issue_publish(struct schedule *schedule, int number, const struct slot_readers *readers,
                             const struct buffer *buffer)
{
    if (!schedule->recording) {
        execute_publish(schedule, number, readers, buffer);
        return;
    }
    struct schedule_step *step = schedule_record(schedule, STEP_PUBLISH, 0, buffer);
    step->number = number;
    step->readers = *readers;
}

void slot_step_issue_take(struct schedule *schedule, int number, int writer, MPI_Count whole,
                          const struct step_destination *to)
{
    if (!schedule->recording) {
        execute_take(schedule, number, writer, whole, to);
        return;
    }
    struct schedule_step *step =
        schedule_record(schedule, to->combines ? STEP_TAKE_COMBINE : STEP_TAKE, writer, &to->buffer);
    step->number = number;
    step->right = to->right;
    step->part = (struct slot_part){to->offset, whole};
}
