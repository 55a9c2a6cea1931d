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

enum { FAN_OUT = 8, REMEMBERED_CLOSINGS = 256 };

/* A message that came before this process's first agreement on the communicator. */
struct letter {
    struct letter *next;
    size_t length;
    struct process *sender; /* a reference */
    uint64_t bytes[];
};

/* Asks a member that is in MPI_Finalize whether it has decided a round. Only one that has not answers. */
struct inquiry {
    uint64_t id;
    uint32_t round;
    uint32_t is_answer;
};

struct agree_instance {
    uint64_t id;
    struct agreement machine;
    struct group *members; /* NULL until the machine is made */
    struct letter *early;
    struct agree_round *motions;
    bool first_is_running, closing;
    /* The latest inquiry. The process is one of the members, or NULL. */
    struct process *inquired;
    uint32_t inquired_round;
    bool inquired_is_absent;
    struct process_watcher watcher;
    UT_hash_handle hh;
};

struct part {
    struct comm_part part;
    struct agree_instance *assembly;
};

static struct agree_instance *assemblies;

/* After a failure, a message from an earlier view can arrive when its machine has closed. It must not be kept
 * like one that comes before the first agreement, since nothing would ever take it. */
static uint64_t closed_ids[REMEMBERED_CLOSINGS];
static size_t closed_count;

static bool has_closed_lately(uint64_t id)
{
    for (size_t i = 0; i < closed_count && i < REMEMBERED_CLOSINGS; i++)
        if (closed_ids[i] == id)
            return true;
    return false;
}

static struct agree_instance *find(uint64_t id)
{
    struct agree_instance *assembly;
    HASH_FIND(hh, assemblies, &id, sizeof id, assembly);
    return assembly;
}

static struct agree_instance *find_or_create(uint64_t id)
{
    struct agree_instance *assembly = find(id);
    if (!assembly) {
        assembly = memory_zeroed(1, sizeof *assembly);
        assembly->id = id;
        HASH_ADD(hh, assemblies, id, sizeof id, assembly);
    }
    return assembly;
}

static bool send_message(struct agreement *machine, uint32_t member, const struct agreement_message *message,
                         const uint32_t *absent)
{
    struct agree_instance *assembly = container_of(machine, struct agree_instance, machine);
    struct process *process = assembly->members->members[member];
    struct {
        uint64_t id;
        struct agreement_message message;
    } head = {assembly->id, *message};
    am_send(process, AM_AGREEMENT, &head, sizeof head, absent, message->absent_count * sizeof *absent);
    return machine->setup.one_host && engine_is_sure_to_deliver(process);
}

static void destroy(struct agree_instance *assembly)
{
    closed_ids[closed_count++ % REMEMBERED_CLOSINGS] = assembly->id;
    process_unwatch(library_engine, &assembly->watcher);
    progress_thread_release(library_progress);
    agreement_destroy(&assembly->machine);
    group_release(assembly->members);
    HASH_DEL(assemblies, assembly);
    free(assembly);
}

/* Passes on a decision, and starts what comes next. It may free the assembly. */
static void carry_on(struct agree_instance *assembly)
{
    struct agreement *machine = &assembly->machine;
    while (machine->phase == AGREEMENT_IDLE && assembly->motions) {
        struct agree_round *motion = assembly->motions;
        struct event event = {assembly->first_is_running ? EVENT_AGREE_DECIDE : EVENT_AGREE_START,
                              .context = assembly->id, .value = machine->round - assembly->first_is_running};
        trace_event(event);
        assembly->first_is_running = !assembly->first_is_running;
        if (assembly->first_is_running) {
            const struct comm *comm = motion->comm;
            agreement_start(machine, motion->flags,
                            library_engine->ended_count && comm_failed_member(comm, comm->acknowledged));
            continue;
        }
        DL_DELETE(assembly->motions, motion);
        motion->decided(motion, &machine->decision, machine->round - 1);
    }
    if (machine->phase == AGREEMENT_IDLE && assembly->closing)
        agreement_close(machine);
    if (machine->phase == AGREEMENT_CLOSED)
        destroy(assembly);
}

static void hear_of_end(struct process_watcher *watcher, struct process *process)
{
    struct agree_instance *assembly = container_of(watcher, struct agree_instance, watcher);
    int member = group_rank_of(assembly->members, process);
    if (member == MPI_UNDEFINED)
        return;
    agreement_note_end(&assembly->machine, (uint32_t)member, process_state(process) == PROCESS_FAILED);
    agreement_advance(&assembly->machine);
    carry_on(assembly);
}

static void take_message(struct agree_instance *assembly, const struct process *sender, const void *bytes,
                         size_t length)
{
    int member = group_rank_of(assembly->members, sender);
    if (member != MPI_UNDEFINED)
        agreement_receive(&assembly->machine, (uint32_t)member, bytes, length);
}

/* A notice is the communicator's id and a message of the machine. */
static void hear(struct process *sender, const void *bytes, size_t length)
{
    const uint64_t *id = bytes;
    if (length < sizeof *id)
        return;
    length -= sizeof *id;
    struct agree_instance *assembly = find(*id);
    struct agreement_message reply;
    if (assembly && assembly->members) {
        take_message(assembly, sender, id + 1, length);
        carry_on(assembly);
    } else if (!assembly && agreement_answer_closed(id + 1, length, &reply)) {
        if (reply.kind)
            am_send(sender, AM_AGREEMENT, id, sizeof *id, &reply, sizeof reply);
    } else if (assembly || !has_closed_lately(*id)) {
        struct letter *letter = memory_allocate(sizeof *letter + length);
        *letter = (struct letter){.length = length, .sender = process_retain(sender)};
        memcpy(letter->bytes, id + 1, length);
        assembly = find_or_create(*id);
        LL_APPEND(assembly->early, letter);
    }
}

static void hear_inquiry(struct process *sender, const void *bytes, size_t length)
{
    struct inquiry inquiry;
    if (length != sizeof inquiry)
        return;
    memcpy(&inquiry, bytes, sizeof inquiry);
    struct agree_instance *assembly = find(inquiry.id);
    if (inquiry.is_answer) {
        if (assembly && assembly->inquired == sender && assembly->inquired_round == inquiry.round)
            assembly->inquired_is_absent = true;
        progress_notify(library_progress);
        return;
    }
    bool has_decided = assembly && assembly->members && assembly->machine.round == inquiry.round + 1;
    inquiry.is_answer = true;
    if (!has_decided)
        am_send(sender, AM_AGREEMENT_INQUIRY, &inquiry, sizeof inquiry, NULL, 0);
}

void agree_instance_register_handlers(void)
{
    am_register(library_engine, AM_AGREEMENT, hear);
    am_register(library_engine, AM_AGREEMENT_INQUIRY, hear_inquiry);
}

/* Not when the user frees the communicator, but when its last motion has let go of it. */
static void destroy_part(struct comm_part *part)
{
    struct agree_instance *assembly = ((struct part *)part)->assembly;
    free(part);
    assembly->closing = true;
    if (library_phase == PHASE_ACTIVE)
        carry_on(assembly);
}

static struct group *join_groups(const struct comm *comm)
{
    if (!comm->inter)
        return group_retain(comm->group);
    int size = comm->size + comm->peers->size;
    struct process **members = memory_zeroed((size_t)size, sizeof(struct process *));
    memcpy(members + coll_local_offset(comm), comm->group->members, comm->size * sizeof(struct process *));
    memcpy(members + coll_remote_offset(comm), comm->peers->members,
           comm->peers->size * sizeof(struct process *));
    struct group *group = group_create(size, members);
    free(members);
    return group;
}

static void convene(struct comm *comm)
{
    struct agree_instance *assembly = find_or_create(comm->id);
    struct group *members = assembly->members = join_groups(comm);
    comm->parts[COMM_PART_RECOVERY] =
        memory_copy(&(struct part){{.destroy = destroy_part}, assembly}, sizeof(struct part));
    bool one_host = true;
    for (int member = 0; member < members->size; member++)
        one_host &= engine_shares_memory_with(members->members[member]);
    agreement_create(&assembly->machine,
                     &(struct agreement_setup){(uint32_t)members->rank, (uint32_t)members->size, FAN_OUT,
                                               one_host, send_message});
    for (struct letter *letter; (letter = assembly->early); free(letter)) {
        assembly->early = letter->next;
        take_message(assembly, letter->sender, letter->bytes, letter->length);
        process_release(letter->sender);
    }
    for (int member = 0; library_engine->ended_count && member < members->size; member++)
        if (!process_is_live(members->members[member]))
            agreement_note_end(&assembly->machine, (uint32_t)member,
                               process_state(members->members[member]) == PROCESS_FAILED);
    agreement_advance(&assembly->machine);
    assembly->watcher.ended = hear_of_end;
    process_watch(library_engine, &assembly->watcher);
    /* After a failure the others may need a decision from here, while the application computes. */
    progress_thread_hold(library_progress);
}

static struct agree_instance *agree_instance_of(const struct agree_round *motion)
{
    return ((struct part *)motion->comm->parts[COMM_PART_RECOVERY])->assembly;
}

void agree_instance_propose(struct agree_round *motion)
{
    progress_check_events(library_progress);
    if (!motion->comm->parts[COMM_PART_RECOVERY])
        convene(motion->comm);
    struct agree_instance *assembly = agree_instance_of(motion);
    DL_APPEND(assembly->motions, motion);
    carry_on(assembly);
}

/* A member in MPI_Finalize need not be absent: after a failure it may have decided before this process, which
 * is then sure to get the decision too. So it is asked. */
static bool is_known_to_be_absent(struct agree_instance *assembly, struct process *member)
{
    uint32_t round = assembly->machine.round;
    if (assembly->inquired == member && assembly->inquired_round == round)
        return assembly->inquired_is_absent;
    assembly->inquired = member;
    assembly->inquired_round = round;
    assembly->inquired_is_absent = false;
    struct inquiry inquiry = {assembly->id, round, false};
    am_send(member, AM_AGREEMENT_INQUIRY, &inquiry, sizeof inquiry, NULL, 0);
    return false;
}

struct process *agree_instance_find_absentee(const struct agree_round *motion)
{
    struct agree_instance *assembly = agree_instance_of(motion);
    uint32_t awaited[AGREEMENT_FAN_OUT_LIMIT];
    size_t count = agreement_awaited(&assembly->machine, awaited);
    for (size_t i = 0; i < count; i++) {
        struct process *member = assembly->members->members[awaited[i]];
        if (engine_is_finalizing(member))
            return is_known_to_be_absent(assembly, member) ? member : NULL;
    }
    return NULL;
}

void agree_instance_describe(const struct agree_round *motion, struct wait_description *description)
{
    const struct agree_instance *assembly = agree_instance_of(motion);
    /* Once there is a proposal, every member has called, and their libraries do the rest. */
    enum agreement_phase phase = assembly->machine.phase;
    bool all_have_called = phase == AGREEMENT_PROPOSING || phase == AGREEMENT_ACCEPTED;
    struct wait_node node = {.kind = all_have_called ? WAIT_PEER_REPLY : WAIT_PEER_CALL,
                             .context = assembly->id};
    uint32_t awaited[AGREEMENT_FAN_OUT_LIMIT];
    size_t count = agreement_awaited(&assembly->machine, awaited);
    wait_description_begin(description, WAIT_ALL_OF);
    for (size_t i = 0; i < count; i++) {
        node.peer = assembly->members->members[awaited[i]]->contact.id;
        wait_description_add(description, node);
    }
    wait_description_end(description);
}

void agree_instance_withdraw(struct agree_round *motion)
{
    struct agree_instance *assembly = agree_instance_of(motion);
    assembly->first_is_running &= assembly->motions != motion;
    DL_DELETE(assembly->motions, motion);
}
