#include "core/recovery/agree_instance.h"

#include "base/memory.h"
#include "base/tracepoint.h"
#include "core/coll/coll.h"
#include "core/engine/active_message.h"
#include "core/engine/engine.h"
#include "core/engine/library_engine.h"
#include "core/progress/progress.h"
#include "core/progress/progress_thread.h"
#include "core/runtime/library_phase.h"

#include <utlist.h>

enum { REMEMBERED_CLOSINGS = 256 };

/* A message that came before this process's first agreement on the communicator. */
struct early_agree_message {
    struct early_agree_message *next;
    size_t length;
    struct process *sender; /* a reference */
    uint64_t bytes[];
};

/* Asks a member that is in MPI_Finalize whether it has decided a round. Only one that has not answers. */
struct decision_query {
    uint64_t id;
    uint32_t round;
    uint32_t is_answer;
};

struct agree_instance {
    uint64_t id;
    struct agreement machine;
    struct group *members;             /* NULL until the machine is made */
    struct early_agree_message *early; /* oldest first */
    struct agree_round *rounds;        /* proposed and not decided, oldest first */
    bool first_is_running;             /* the machine has been started for the first of them */
    bool closing;                      /* the communicator is gone */
    /* The latest decision query. The process is one of the members, or NULL. */
    struct process *queried;
    uint32_t queried_round;
    bool queried_has_not_decided;
    struct process_watcher watcher;
    UT_hash_handle hh;
};

struct agree_part {
    struct comm_part part;
    struct agree_instance *instance;
};

static struct agree_instance *instances;

/* After a failure, a message from an earlier view can arrive when its machine has closed. It must not be kept
 * like one that comes before the first agreement, since nothing would ever take it. */
static uint64_t closed_ids[REMEMBERED_CLOSINGS];
static size_t closed_count;

static bool has_closed_recently(uint64_t id)
{
    for (size_t i = 0; i < closed_count && i < REMEMBERED_CLOSINGS; i++)
        if (closed_ids[i] == id)
            return true;
    return false;
}

static struct agree_instance *find(uint64_t id)
{
    struct agree_instance *instance;
    HASH_FIND(hh, instances, &id, sizeof id, instance);
    return instance;
}

static struct agree_instance *find_or_create(uint64_t id)
{
    struct agree_instance *instance = find(id);
    if (!instance) {
        instance = memory_zeroed(1, sizeof *instance);
        instance->id = id;
        HASH_ADD(hh, instances, id, sizeof id, instance);
    }
    return instance;
}

static bool send_message(struct agreement *machine, uint32_t member, const struct agreement_message *message,
                         const uint32_t *absent)
{
    struct agree_instance *instance = container_of(machine, struct agree_instance, machine);
    struct process *process = group_process(instance->members, member);
    struct {
        uint64_t id;
        struct agreement_message message;
    } head = {.id = instance->id, .message = *message};
    am_send(process, AM_AGREEMENT, &head, sizeof head, absent, message->absent_count * sizeof *absent);
    return machine->setup.one_host && engine_is_sure_to_deliver(process);
}

static void destroy(struct agree_instance *instance)
{
    closed_ids[closed_count++ % REMEMBERED_CLOSINGS] = instance->id;
    process_unwatch(library_engine, &instance->watcher);
    progress_thread_release(library_progress);
    agreement_destroy(&instance->machine);
    group_release(instance->members);
    HASH_DEL(instances, instance);
    free(instance);
}

static void start_first_round(struct agree_instance *instance)
{
    const struct agree_round *round = instance->rounds;
    trace_event(
        (struct event){.kind = EVENT_AGREE_START, .context = instance->id, .value = instance->machine.round});
    instance->first_is_running = true;
    bool unacked_failure =
        library_engine->terminated_count && comm_failed_member(round->comm, round->comm->acknowledged);
    agreement_start(&instance->machine, round->flags, unacked_failure);
}

static void finish_first_round(struct agree_instance *instance)
{
    struct agree_round *round = instance->rounds;
    uint32_t round_number = instance->machine.round - 1;
    trace_event((struct event){.kind = EVENT_AGREE_DECIDE, .context = instance->id, .value = round_number});
    instance->first_is_running = false;
    DL_DELETE(instance->rounds, round);
    round->decided(round, &instance->machine.decision, round_number);
}

/* Passes on a decision, and starts what comes next. It may free the instance. */
static void advance_rounds(struct agree_instance *instance)
{
    struct agreement *machine = &instance->machine;
    while (machine->phase == AGREEMENT_IDLE && instance->rounds) {
        if (instance->first_is_running)
            finish_first_round(instance);
        else
            start_first_round(instance);
    }
    if (machine->phase == AGREEMENT_IDLE && instance->closing)
        agreement_close(machine);
    if (machine->phase == AGREEMENT_CLOSED)
        destroy(instance);
}

static void on_termination(struct process_watcher *watcher, struct process *process)
{
    struct agree_instance *instance = container_of(watcher, struct agree_instance, watcher);
    int member = group_rank_of(instance->members, process);
    if (member == MPI_UNDEFINED)
        return;
    agreement_note_termination(&instance->machine, (uint32_t)member,
                               process_state(process) == PROCESS_FAILED);
    agreement_advance(&instance->machine);
    advance_rounds(instance);
}

static void feed_message(struct agree_instance *instance, const struct process *sender, const void *bytes,
                         size_t length)
{
    int member = group_rank_of(instance->members, sender);
    if (member != MPI_UNDEFINED)
        agreement_receive(&instance->machine, (uint32_t)member, bytes, length);
}

/* The payload is the communicator's id and a message of the machine. */
static void handle_agreement_message(struct process *sender, const void *bytes, size_t length)
{
    const uint64_t *id = bytes;
    if (length < sizeof *id)
        return;
    length -= sizeof *id;
    struct agree_instance *instance = find(*id);
    struct agreement_message reply;
    if (instance && instance->members) {
        feed_message(instance, sender, id + 1, length);
        advance_rounds(instance);
    } else if (!instance && agreement_answer_closed(id + 1, length, &reply)) {
        if (reply.kind)
            am_send(sender, AM_AGREEMENT, id, sizeof *id, &reply, sizeof reply);
    } else if (instance || !has_closed_recently(*id)) {
        struct early_agree_message *message = memory_allocate(sizeof *message + length);
        *message = (struct early_agree_message){.length = length, .sender = process_retain(sender)};
        memcpy(message->bytes, id + 1, length);
        instance = find_or_create(*id);
        LL_APPEND(instance->early, message);
    }
}

static void handle_decision_query(struct process *sender, const void *bytes, size_t length)
{
    struct decision_query query;
    if (length != sizeof query)
        return;
    memcpy(&query, bytes, sizeof query);
    struct agree_instance *instance = find(query.id);
    if (query.is_answer) {
        if (instance && instance->queried == sender && instance->queried_round == query.round)
            instance->queried_has_not_decided = true;
        progress_notify(library_progress);
        return;
    }
    bool has_decided = instance && instance->members && instance->machine.round == query.round + 1;
    query.is_answer = true;
    if (!has_decided)
        am_send(sender, AM_AGREEMENT_INQUIRY, &query, sizeof query, NULL, 0);
}

void agree_instance_register_handlers(void)
{
    am_register(library_engine, AM_AGREEMENT, handle_agreement_message);
    am_register(library_engine, AM_AGREEMENT_INQUIRY, handle_decision_query);
}

/* Not when the user frees the communicator, but when its last round has released it. */
static void destroy_part(struct comm_part *part)
{
    struct agree_instance *instance = ((struct agree_part *)part)->instance;
    free(part);
    instance->closing = true;
    if (library_phase == PHASE_ACTIVE)
        advance_rounds(instance);
}

static struct group *join_groups(const struct comm *comm)
{
    if (!comm->inter)
        return group_retain(comm->group);
    return coll_local_offset(comm) == 0 ? group_concatenate(NULL, comm->group, comm->peers)
                                        : group_concatenate(NULL, comm->peers, comm->group);
}

static bool shares_memory_with_all(const struct group *members)
{
    uint64_t host;
    if (group_host_run(members, 0, &host) < members->size)
        return false;
    /* The transport that reaches one process of a host reaches all. */
    return engine_shares_memory_with(group_process(members, 0));
}

static void note_terminations(struct agree_instance *instance)
{
    const struct group *members = instance->members;
    for (int member = group_next_terminated(members, 0); member < members->size;
         member = group_next_terminated(members, member + 1))
        agreement_note_termination(&instance->machine, (uint32_t)member,
                                   group_member_state(members, member) == PROCESS_FAILED);
    agreement_advance(&instance->machine);
}

static void on_all_terminated(struct process_watcher *watcher)
{
    struct agree_instance *instance = container_of(watcher, struct agree_instance, watcher);
    note_terminations(instance);
    advance_rounds(instance);
}

static void feed_early_messages(struct agree_instance *instance)
{
    while (instance->early) {
        struct early_agree_message *message = instance->early;
        instance->early = message->next;
        feed_message(instance, message->sender, message->bytes, message->length);
        process_release(message->sender);
        free(message);
    }
}

/* At the first agreement on the communicator. */
static void attach_instance(struct comm *comm)
{
    struct agree_instance *instance = find_or_create(comm->id);
    struct group *members = join_groups(comm);
    instance->members = members;
    struct agree_part part = {.part.destroy = destroy_part, .instance = instance};
    comm->parts[COMM_PART_RECOVERY] = memory_copy(&part, sizeof part);
    struct agreement_setup setup = {.self = (uint32_t)members->rank,
                                    .size = (uint32_t)members->size,
                                    .fan_out = agreement_fan_out((uint32_t)members->size),
                                    .one_host = shares_memory_with_all(members),
                                    .send = send_message};
    agreement_create(&instance->machine, &setup);
    feed_early_messages(instance);
    note_terminations(instance);
    instance->watcher.ended = on_termination;
    instance->watcher.all_ended = on_all_terminated;
    process_watch(library_engine, &instance->watcher);
    /* After a failure the others may need a decision from here, while the application computes. */
    progress_thread_hold(library_progress);
}

static struct agree_instance *agree_instance_of(const struct agree_round *round)
{
    return ((struct agree_part *)round->comm->parts[COMM_PART_RECOVERY])->instance;
}

void agree_instance_propose(struct agree_round *round)
{
    progress_check_events(library_progress);
    if (!round->comm->parts[COMM_PART_RECOVERY])
        attach_instance(round->comm);
    struct agree_instance *instance = agree_instance_of(round);
    DL_APPEND(instance->rounds, round);
    advance_rounds(instance);
}

/* A member in MPI_Finalize need not have skipped the agreement: after a failure it may have decided before
 * this process, which is then sure to get the decision too. So it is asked. */
static bool is_known_not_to_have_decided(struct agree_instance *instance, struct process *member)
{
    uint32_t round_number = instance->machine.round;
    if (instance->queried == member && instance->queried_round == round_number)
        return instance->queried_has_not_decided;
    instance->queried = member;
    instance->queried_round = round_number;
    instance->queried_has_not_decided = false;
    struct decision_query query = {.id = instance->id, .round = round_number};
    am_send(member, AM_AGREEMENT_INQUIRY, &query, sizeof query, NULL, 0);
    return false;
}

struct process *agree_instance_find_nonparticipant(const struct agree_round *round)
{
    struct agree_instance *instance = agree_instance_of(round);
    uint32_t awaited[AGREEMENT_FAN_OUT_LIMIT];
    size_t count = agreement_awaited(&instance->machine, awaited);
    for (size_t i = 0; i < count; i++) {
        struct process *member = group_process(instance->members, awaited[i]);
        if (process_is_finalizing(member))
            return is_known_not_to_have_decided(instance, member) ? member : NULL;
    }
    return NULL;
}

void agree_instance_describe(const struct agree_round *round, struct wait_description *description)
{
    const struct agree_instance *instance = agree_instance_of(round);
    /* Once there is a proposal, every member has called, and their libraries do the rest. */
    enum agreement_phase phase = instance->machine.phase;
    bool all_have_called = phase == AGREEMENT_PROPOSING || phase == AGREEMENT_ACCEPTED;
    struct wait_node node = {.kind = all_have_called ? WAIT_PEER_REPLY : WAIT_PEER_CALL,
                             .context = instance->id};
    uint32_t awaited[AGREEMENT_FAN_OUT_LIMIT];
    size_t count = agreement_awaited(&instance->machine, awaited);
    wait_description_begin(description, WAIT_ALL_OF);
    for (size_t i = 0; i < count; i++) {
        node.peer = group_member_id(instance->members, awaited[i]);
        wait_description_add(description, node);
    }
    wait_description_end(description);
}

void agree_instance_withdraw(struct agree_round *round)
{
    struct agree_instance *instance = agree_instance_of(round);
    if (instance->rounds == round)
        instance->first_is_running = false;
    DL_DELETE(instance->rounds, round);
}
