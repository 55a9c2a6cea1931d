#include "core/dynamic/meeting.h"

#include "base/memory.h"
#include "base/probe.h"
#include "core/coll/coll.h"
#include "core/engine/engine.h"
#include "core/engine/notice.h"
#include "core/runtime/problem.h"

#include <sodium.h>
#include <stdio.h>
#include <utlist.h>

bool (*greeting_screen)(const struct greeting *greeting);
static struct greeting *greetings;

struct passport passport_of(const struct process *process)
{
    struct passport passport;
    memset(&passport, 0, sizeof passport);
    passport.contact = process->contact;
    passport.member = process->member;
    passport.job = process->job;
    passport.state = process->state;
    return passport;
}

struct process *passport_admit(const struct passport *passport)
{
    struct process *process = process_get(passport->contact.id);
    if (process->contact.id.world == process_self->contact.id.world)
        return process;
    process_set_contact(process, &passport->contact);
    process->member = passport->member;
    process->job = passport->job;
    if (passport->state == PROCESS_FAILED || passport->state == PROCESS_LEFT)
        engine_end_process(process, (enum process_state)passport->state, true);
    return process;
}

uint64_t greeting_send(struct process *leader, uint64_t occasion, const struct group *group)
{
    struct greeting_head head = {.occasion = occasion, .size = group->size};
    struct passport *members = memory_zeroed((size_t)group->size, sizeof *members);
    randombytes_buf(&head.nonce, sizeof head.nonce);
    for (int rank = 0; rank < group->size; rank++)
        members[rank] = passport_of(group->members[rank]);
    notice_send(leader, NOTICE_DYNAMIC, &head, sizeof head, members, (size_t)group->size * sizeof *members);
    free(members);
    return head.nonce;
}

void greeting_answer(struct process *leader, uint64_t occasion, int error)
{
    struct greeting_head head = {.occasion = occasion, .error = error};
    notice_send(leader, NOTICE_DYNAMIC, &head, sizeof head, NULL, 0);
}

void greeting_free(struct greeting *greeting)
{
    if (greeting && greeting->sender)
        process_release(greeting->sender);
    free(greeting);
}

static void hear(struct process *sender, const void *bytes, size_t length)
{
    const struct greeting_head *head = bytes;
    if (length < sizeof *head || length != sizeof *head + (size_t)head->size * sizeof(struct passport))
        return;
    struct greeting *greeting = memory_allocate(offsetof(struct greeting, head) + length);
    memcpy((char *)greeting + offsetof(struct greeting, head), bytes, length);
    greeting->sender = process_retain(sender);
    if (greeting_screen(greeting))
        LL_APPEND(greetings, greeting);
    else
        greeting_free(greeting);
}

__attribute__((constructor)) static void listen_for_greetings(void)
{
    notice_listen(NOTICE_DYNAMIC, hear);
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
            error = problem(MPI_ERR_COMM, "%s is in both groups", process_name(member));
        else if (member->state == PROCESS_LIVE && !engine_can_reach(&member->contact))
            error = problem(MPI_ERR_PORT, "%s is on another host; start both jobs with --interface",
                            process_name(member));
    }
    struct group *remote = group_derive(comm->group, size, members);
    if (!error)
        *result = comm_create(id, comm->group, remote, comm);
    group_release(remote);
    for (int rank = 0; rank < size; rank++)
        process_release(members[rank]);
    free(members);
    probe_point(POINT_MID_CONSTRUCTOR);
    return error;
}

int meeting_conclude(struct meeting meeting, int root, struct comm *comm, struct comm **result)
{
    struct {
        uint64_t id;
        int error, size;
        char reason[400];
    } outcome = {.error = meeting.error};
    const struct greeting *greeting = meeting.greeting;
    if (comm->rank == root && meeting.error) {
        snprintf(outcome.reason, sizeof outcome.reason, "%s", problem_take(meeting.error));
    } else if (comm->rank == root) {
        outcome.id = context_derive(meeting.own_nonce ^ greeting->head.nonce, "meeting", 7);
        outcome.size = greeting->head.size;
    }
    int error = coll_span_bcast(&outcome, sizeof outcome, root, comm, COLL_LOCAL_GROUP, &coll_blocking);
    if (!error && outcome.error)
        error = problem(outcome.error, "%s", outcome.reason);
    struct passport *passports = memory_zeroed(error ? 1 : (size_t)outcome.size, sizeof *passports);
    if (!error && greeting)
        memcpy(passports, greeting->members, (size_t)outcome.size * sizeof *passports);
    if (!error)
        error = coll_span_bcast(passports, outcome.size * (MPI_Count)sizeof *passports, root, comm,
                                COLL_LOCAL_GROUP, &coll_blocking);
    if (!error)
        error = make_intercomm(outcome.id, passports, outcome.size, comm, result);
    free(passports);
    greeting_free(meeting.greeting);
    return error;
}
