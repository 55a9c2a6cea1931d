#include "core/dynamic/leader_exchange.h"

#include "base/memory.h"
#include "base/tracepoint.h"
#include "core/coll/coll.h"
#include "core/constructor/construction.h"
#include "core/constructor/constructor.h"
#include "core/engine/active_message.h"
#include "core/engine/engine.h"
#include "core/engine/library_engine.h"
#include "core/progress/progress.h"
#include "core/runtime/error_detail.h"

#include <assert.h>
#include <stdio.h>
#include <utlist.h>

bool (*greeting_screen)(const struct greeting *greeting);
static struct greeting *greetings;
/* Placeholders, with only a sender and an occasion, for the greetings that are to be dropped. */
static struct greeting *skipped;

struct passport passport_of(const struct process *process)
{
    struct passport passport;
    memset(&passport, 0, sizeof passport);
    passport.contact = process->contact;
    passport.member = process->member;
    passport.job = process->job;
    passport.termination = process->termination;
    return passport;
}

struct process *passport_admit(const struct passport *passport)
{
    struct process *process = process_get(library_engine, passport->contact.id);
    if (process->contact.id.world == library_engine->self->contact.id.world)
        return process;
    process_set_contact(process, &passport->contact);
    process->member = passport->member;
    process->job = passport->job;
    enum termination_cause cause = (enum termination_cause)passport->termination;
    if (cause != TERMINATION_NONE && cause != TERMINATION_FINALIZED && cause < TERMINATION_CAUSE_COUNT)
        engine_fence_process(process, cause);
    return process;
}

void greeting_send(struct process *leader, uint64_t occasion, uint64_t nonce, const struct group *group)
{
    struct greeting_head head = {.occasion = occasion, .nonce = nonce, .size = group->size};
    struct passport *members = memory_zeroed((size_t)group->size, sizeof *members);
    for (int rank = 0; rank < group->size; rank++)
        members[rank] = passport_of(group->members[rank]);
    am_send(leader, AM_DYNAMIC, &head, sizeof head, members, (size_t)group->size * sizeof *members);
    free(members);
}

void greeting_answer(struct process *leader, uint64_t occasion, int error)
{
    struct greeting_head head = {.occasion = occasion, .error = error};
    am_send(leader, AM_DYNAMIC, &head, sizeof head, NULL, 0);
}

void greeting_free(struct greeting *greeting)
{
    if (greeting && greeting->sender)
        process_release(greeting->sender);
    free(greeting);
}

void greeting_skip(uint64_t occasion, struct process *sender)
{
    if (!process_is_live(sender))
        return;
    struct greeting *placeholder = memory_zeroed(1, sizeof *placeholder);
    placeholder->sender = process_retain(sender);
    placeholder->head.occasion = occasion;
    LL_PREPEND(skipped, placeholder);
}

static bool take_placeholder(uint64_t occasion, const struct process *sender)
{
    struct greeting *placeholder = skipped;
    while (placeholder && (placeholder->head.occasion != occasion || placeholder->sender != sender))
        placeholder = placeholder->next;
    if (!placeholder)
        return false;
    LL_DELETE(skipped, placeholder);
    greeting_free(placeholder);
    return true;
}

static void hear(struct process *sender, const void *bytes, size_t length)
{
    const struct greeting_head *head = bytes;
    if (length < sizeof *head || length != sizeof *head + (size_t)head->size * sizeof(struct passport))
        return;
    if (head->revokes) {
        revocation_announce(head->revokes);
        return;
    }
    if (take_placeholder(head->occasion, sender))
        return;
    struct greeting *greeting = memory_allocate(offsetof(struct greeting, head) + length);
    memcpy((char *)greeting + offsetof(struct greeting, head), bytes, length);
    greeting->sender = process_retain(sender);
    if (greeting_screen(greeting))
        LL_APPEND(greetings, greeting);
    else
        greeting_free(greeting);
}

void leader_exchange_register_handler(void)
{
    am_register(library_engine, AM_DYNAMIC, hear);
}

struct greeting *greeting_take_if(bool (*matches)(const struct greeting *, const void *), const void *pattern)
{
    struct greeting *greeting = greetings;
    while (greeting && !matches(greeting, pattern))
        greeting = greeting->next;
    if (greeting)
        LL_DELETE(greetings, greeting);
    return greeting;
}

struct wanted {
    uint64_t occasion;
    const struct process *sender;
};

static bool is_wanted(const struct greeting *greeting, const void *pattern)
{
    const struct wanted *wanted = pattern;
    return greeting->head.occasion == wanted->occasion &&
           (!wanted->sender || greeting->sender == wanted->sender);
}

struct greeting *greeting_take(uint64_t occasion, const struct process *sender)
{
    return greeting_take_if(is_wanted, &(struct wanted){occasion, sender});
}

static int make_intercomm(uint64_t id, const struct passport *passports, int size, struct comm *comm,
                          struct comm **result)
{
    struct process **members = memory_zeroed((size_t)size, sizeof(struct process *));
    int error = MPI_SUCCESS;
    for (int rank = 0; rank < size; rank++) {
        struct process *member = members[rank] = passport_admit(&passports[rank]);
        if (group_rank_of(comm->group, member) != MPI_UNDEFINED)
            error = error_detail(MPI_ERR_COMM, "%s is in both groups", process_name(member));
        else if (process_is_live(member) && !engine_can_reach(library_engine, &member->contact))
            error = error_detail(MPI_ERR_PORT, "%s is on another host; start both jobs with --interface",
                                 process_name(member));
    }
    struct group *remote = group_derive(comm->group, size, members);
    if (!error)
        *result = comm_create(id, comm->group, remote, comm);
    group_release(remote);
    for (int rank = 0; rank < size; rank++)
        process_release(members[rank]);
    free(members);
    trace_point(POINT_MID_CONSTRUCTOR);
    return error;
}

/* What the root tells its group first. */
struct outcome {
    uint64_t id, remote_nonce;
    int error, size;
    char reason[400];
};

/* Collective over `comm`. Gives the remote group's passports, which the caller frees, unless there is an
 * error in the outcome or in the broadcasts. Returns the second kind. */
static int broadcast_outcome(const struct meeting *meeting, int root, struct comm *comm,
                             struct outcome *outcome, struct passport **passports)
{
    const struct greeting *greeting = meeting->greeting;
    if (meeting->error && comm->rank != root)
        return meeting->error;
    if (meeting->error) {
        outcome->error = meeting->error;
        snprintf(outcome->reason, sizeof outcome->reason, "%s", error_detail_take(meeting->error));
    } else if (comm->rank == root) {
        outcome->id = context_derive(meeting->own_nonce ^ greeting->head.nonce, "meeting", 7);
        outcome->remote_nonce = greeting->head.nonce;
        outcome->size = greeting->head.size;
    }
    int error = coll_scope_bcast(outcome, sizeof *outcome, root, comm, COLL_LOCAL_GROUP, &coll_blocking);
    if (error || outcome->error)
        return error;
    *passports = memory_zeroed((size_t)outcome->size, sizeof **passports);
    if (comm->rank == root)
        memcpy(*passports, greeting->members, (size_t)outcome->size * sizeof **passports);
    return coll_scope_bcast(*passports, outcome->size * (MPI_Count)sizeof **passports, root, comm,
                            COLL_LOCAL_GROUP, &coll_blocking);
}

struct meeting_links {
    struct comm_part part;
    struct revocation_link from_local_group, from_remote_group;
};

static void destroy_links(struct comm_part *part)
{
    struct meeting_links *links = container_of(part, struct meeting_links, part);
    revocation_unlink(&links->from_local_group);
    revocation_unlink(&links->from_remote_group);
    free(links);
}

static void link_to_groups(struct comm *intercomm, uint64_t meeting_id, uint64_t remote_nonce)
{
    struct meeting_links *links = memory_zeroed(1, sizeof *links);
    links->part.destroy = destroy_links;
    intercomm->parts[COMM_PART_MEETING] = &links->part;
    revocation_link(&links->from_local_group, meeting_id, intercomm->id);
    revocation_link(&links->from_remote_group, remote_nonce, intercomm->id);
}

/* The other leader is told directly as well, since its world may not be connected to this one. */
static void revoke_meeting(const struct meeting *meeting, uint64_t meeting_id)
{
    revocation_announce(meeting_id);
    if (!meeting->own_nonce)
        return;
    revocation_announce(meeting->own_nonce);
    if (meeting->greeting && !meeting->error) {
        struct greeting_head head = {.revokes = meeting->own_nonce};
        am_send(meeting->greeting->sender, AM_DYNAMIC, &head, sizeof head, NULL, 0);
        progress_flush(library_progress);
    }
}

uint64_t meeting_next_id(const struct comm *comm)
{
    const uint64_t words[] = {'m', comm->children};
    return context_derive(comm->id, words, sizeof words);
}

int meeting_conclude(struct meeting meeting, int root, struct comm *comm, struct comm **result)
{
    uint64_t meeting_id = meeting_next_id(comm);
    struct comm *duplicate = constructor_duplicate_bare(comm);
    struct outcome outcome = {0};
    struct passport *passports = NULL;
    struct construction construction;
    construction_begin(&construction, comm, duplicate->id);
    int error = broadcast_outcome(&meeting, root, duplicate, &outcome, &passports);
    error = construction_end(&construction, error);
    comm_abandon(duplicate);
    if (outcome.error)
        error = error_detail(outcome.error, "%s", outcome.reason);
    assert(error || passports);
    if (!error)
        error = make_intercomm(outcome.id, passports, outcome.size, comm, result);
    if (error)
        revoke_meeting(&meeting, meeting_id);
    else
        link_to_groups(*result, meeting_id, outcome.remote_nonce);
    free(passports);
    greeting_free(meeting.greeting);
    return error;
}
