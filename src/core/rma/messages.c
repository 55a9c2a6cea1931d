/* One-sided operations as notices. Those between two processes arrive in order, so the answer to a flush
 * confirms all that came before. The target serves them whenever it polls, or its background thread does. */
#include "base/memory.h"
#include "core/datatype/datatype.h"
#include "core/engine/engine.h"
#include "core/engine/notice.h"
#include "core/rma/window.h"
#include "core/runtime/problem.h"
#include "core/runtime/progress.h"

#include <utlist.h>

enum { PIECE_BYTES = 256 * 1024, ANSWER = SIGNAL_COMPLETE + 1, ANSWER_WITH_DATA };

/* The target's datatype follows, unless it is predefined, and then the operand. */
struct head {
    uint64_t window;
    int32_t kind, rank;
    int32_t value;  /* an operation's handle, a type of lock, or an error */
    int32_t basic;  /* the handle of a predefined target datatype, or 0 */
    uint64_t fetch; /* the number for the answer, or 0 for none */
    uint64_t address, count, offset, length, datatype_bytes;
};

/* An operation that waits for data from its target. */
struct fetch {
    struct request request;
    uint64_t number;
    int rank;
    struct buffer result;
    MPI_Count missing;
    struct fetch *prev, *next;
};

static void tell(struct window *window, int rank, struct head head, const void *body, size_t bytes)
{
    head.window = window->id;
    head.rank = window->comm->rank;
    notice_send(window_process(window, rank), NOTICE_WINDOW, &head, sizeof head, body, bytes);
}

void messages_signal(struct window *window, int rank, enum signal_kind kind, int value)
{
    window->members[rank].awaited += kind <= SIGNAL_UNLOCK;
    window->members[rank].has_unconfirmed = false;
    tell(window, rank, (struct head){.kind = kind, .value = value}, NULL, 0);
    progress_flush();
}

static void release_fetch(struct request *request)
{
    datatype_release(((struct fetch *)request)->result.datatype);
    object_destroy(&request->object);
    free(request);
}

static void finish_fetch(struct window *window, struct fetch *fetch, int error)
{
    DL_DELETE(window->fetches, fetch);
    window->members[fetch->rank].awaited--;
    request_complete(&fetch->request, error);
}

static uint64_t start_fetch(struct window *window, int rank, struct buffer result, size_t length,
                            struct request **request)
{
    static const struct request_class class = {.release = release_fetch};
    struct fetch *fetch = memory_allocate(sizeof *fetch);
    *fetch = (struct fetch){
        .number = ++window->tickets, .rank = rank, .result = result, .missing = (MPI_Count)length};
    request_create(&fetch->request, &class, &window->object);
    datatype_retain(result.datatype);
    fetch->request.orphaned = !request;
    DL_APPEND(window->fetches, fetch);
    window->members[rank].awaited++;
    if (request)
        *request = &fetch->request;
    return fetch->number;
}

/* Names the target in few bytes where it can. The caller frees `description`. */
static int describe_target(struct head *head, const struct deed *deed, void **description)
{
    const struct datatype *type = deed->target.datatype;
    const struct datatype *unit = deed->kind == DEED_ACCUMULATE ? type->basic : datatype_predefined(MPI_BYTE);
    if (type->dense && unit->dense && object_is_predefined(&unit->object)) {
        head->address += (uint64_t)type->true_lower_bound;
        head->basic = unit->object.integer;
        head->count = deed->length / (size_t)unit->size;
        return MPI_SUCCESS;
    }
    size_t bytes = 0;
    int error = datatype_serialize(type, description, &bytes);
    head->datatype_bytes = bytes;
    return error;
}

int messages_request(struct window *window, int rank, struct deed deed, struct buffer origin,
                     struct buffer result, struct request **request)
{
    struct head head = {.kind = deed.kind,
                        .value = deed.op ? deed.op->object.integer : 0,
                        .address = (uintptr_t)deed.target.address,
                        .count = (uint64_t)deed.target.count};
    void *body = NULL;
    int error = describe_target(&head, &deed, &body);
    if (error)
        return error;
    size_t unit = deed.kind == DEED_ACCUMULATE ? (size_t)deed.target.datatype->basic->size : 1;
    size_t most = (PIECE_BYTES + 4 * head.datatype_bytes) / unit * unit, copies = !origin.datatype ? 0
                                                                                  : deed.kind == DEED_SWAP
                                                                                      ? 2
                                                                                      : 1;
    bool is_direct = !body && copies && origin.datatype->dense;
    if (!is_direct && copies)
        body = memory_resize(body, head.datatype_bytes + (deed.length < most ? deed.length : most), 1);
    head.fetch = result.datatype ? start_fetch(window, rank, result, deed.length, request) : 0;
    window->members[rank].has_unconfirmed |= deed.kind != DEED_GET;
    for (struct waiter waiter = {0}; head.offset < deed.length; head.offset += head.length) {
        /* Notices take no credit, so a long run of them is held back here. */
        while (head.offset && !engine_is_flushed(window_process(window, rank)) &&
               !window_check_member(window, rank))
            progress_wait(&waiter);
        head.length = deed.length - head.offset < most ? deed.length - head.offset : most;
        if (!is_direct && copies)
            datatype_pack(origin.datatype, origin.address, (MPI_Count)head.offset,
                          (char *)body + head.datatype_bytes, head.length);
        tell(window, rank, head, is_direct ? buffer_start(&origin) + head.offset : body,
             head.datatype_bytes + copies * head.length);
    }
    free(body);
    if (request && !result.datatype)
        *request = request_create_completed(NULL, MPI_SUCCESS, 0);
    return MPI_SUCCESS;
}

int messages_await(struct window *window, int rank)
{
    struct member_state *member = &window->members[rank];
    int error = MPI_SUCCESS;
    for (struct waiter waiter = {0}; !(error = window_check_member(window, rank)) && member->awaited;)
        progress_wait(&waiter);
    if (!error && member->deferred_error)
        error = problem(member->deferred_error,
                        member->deferred_error == MPI_ERR_RMA_RANGE
                            ? "an operation reached outside the memory that rank %d has attached"
                            : "a process has ended while it held the lock of rank %d",
                        rank);
    member->deferred_error = MPI_SUCCESS;
    return error;
}

static bool is_attached(const struct window *window, uintptr_t address)
{
    const struct attachment *attachment = window->attachments;
    while (attachment && (address < attachment->base || address >= attachment->end))
        attachment = attachment->next;
    return attachment;
}

/* The origin has checked the range in any other kind of window. */
static bool is_in_range(const struct window *window, const struct buffer *target)
{
    uintptr_t first = (uintptr_t)buffer_start(target);
    return window->flavor != MPI_WIN_FLAVOR_DYNAMIC ||
           (is_attached(window, first) &&
            is_attached(window, first + (uintptr_t)((target->count - 1) * target->datatype->extent +
                                                    target->datatype->true_extent - 1)));
}

static void serve(struct window *window, const struct head *head)
{
    struct deed deed = {.kind = head->kind,
                        .op = op_predefined((MPI_Op)(intptr_t)head->value),
                        .offset = (MPI_Count)head->offset,
                        .length = head->length,
                        .operand = (const char *)(head + 1) + head->datatype_bytes};
    deed.target =
        (struct buffer){(void *)((uintptr_t)window->members[window->comm->rank].base + head->address),
                        (MPI_Count)head->count, NULL};
    int error = MPI_SUCCESS;
    if (head->basic)
        deed.target.datatype = datatype_predefined((MPI_Datatype)(intptr_t)head->basic);
    else
        error = datatype_deserialize(head + 1, head->datatype_bytes, &deed.target.datatype);
    if (!error && !is_in_range(window, &deed.target))
        error = MPI_ERR_RMA_RANGE;
    bool is_direct = !error && deed.kind == DEED_GET && deed.target.datatype->dense;
    deed.former = head->fetch && !error && !is_direct ? memory_allocate(deed.length) : NULL;
    if (error)
        window->members[head->rank].error = error;
    else if (!is_direct)
        deed_do(&deed);
    if (head->fetch)
        tell(window, head->rank,
             (struct head){.kind = ANSWER_WITH_DATA,
                           .value = error,
                           .fetch = head->fetch,
                           .offset = head->offset,
                           .length = head->length},
             is_direct ? buffer_start(&deed.target) + deed.offset : deed.former, error ? 0 : deed.length);
    free(deed.former);
    if (deed.target.datatype)
        datatype_release(deed.target.datatype);
}

static void take_data(struct window *window, const struct head *head)
{
    struct fetch *fetch;
    DL_SEARCH_SCALAR(window->fetches, fetch, number, head->fetch);
    if (!fetch)
        return;
    if (head->value)
        window->members[head->rank].deferred_error = head->value;
    else
        datatype_unpack(fetch->result.datatype, fetch->result.address, (MPI_Count)head->offset, head + 1,
                        head->length);
    fetch->missing -= (MPI_Count)head->length;
    if (!fetch->missing || head->value)
        finish_fetch(window, fetch, head->value);
}

static void answer(struct window *window, int rank)
{
    tell(window, rank, (struct head){.kind = ANSWER, .value = window->members[rank].error}, NULL, 0);
    window->members[rank].error = MPI_SUCCESS;
}

/* To the longest waiter that the holders leave room for, as long as there is one. */
static void grant_locks(struct window *window)
{
    for (struct member_state *members = window->members, *end = members + window->comm->size;;) {
        struct member_state *next = NULL;
        bool is_held = false;
        for (const struct member_state *member = members; member < end; member++) {
            if (member->granted == MPI_LOCK_EXCLUSIVE)
                return;
            is_held |= member->granted != 0;
        }
        for (struct member_state *member = members; member < end; member++)
            if (member->wanted && !(is_held && member->wanted == MPI_LOCK_EXCLUSIVE) &&
                (!next || member->ticket < next->ticket))
                next = member;
        if (!next)
            return;
        next->granted = next->wanted;
        next->wanted = 0;
        answer(window, (int)(next - members));
    }
}

static void hear(UNUSED struct process *sender, const void *bytes, UNUSED size_t length)
{
    const struct head *head = bytes;
    struct window *window;
    HASH_FIND(hh, window_table, &head->window, sizeof head->window, window);
    if (!window || window->comm->messages->error)
        return;
    struct member_state *member = &window->members[head->rank];
    if (head->kind <= DEED_SWAP) {
        serve(window, head);
    } else if (head->kind == ANSWER_WITH_DATA) {
        take_data(window, head);
    } else if (head->kind == ANSWER) {
        member->awaited--;
        member->deferred_error = head->value ? head->value : member->deferred_error;
    } else if (head->kind == SIGNAL_POST || head->kind == SIGNAL_COMPLETE) {
        ++*(head->kind == SIGNAL_POST ? &member->posts : &member->completions);
    } else if (head->kind == SIGNAL_FLUSH) {
        answer(window, head->rank);
    } else {
        member->granted = 0;
        member->wanted = head->value;
        member->ticket = ++window->tickets;
        if (head->kind == SIGNAL_UNLOCK)
            answer(window, head->rank);
        grant_locks(window);
    }
}

static void fail_fetches(struct window *window)
{
    struct fetch *fetch, *next;
    DL_FOREACH_SAFE (window->fetches, fetch, next) {
        int error = window_check_member(window, fetch->rank);
        if (error)
            finish_fetch(window, fetch, error);
    }
}

/* Those who wait for a lock that the dead held exclusively get an error, since its update may be half done.
 */
static void break_lock(struct window *window, int dead)
{
    bool was_writing = window->members[dead].granted == MPI_LOCK_EXCLUSIVE;
    window->members[dead].granted = window->members[dead].wanted = 0;
    for (int rank = 0; was_writing && rank < window->comm->size; rank++) {
        if (!window->members[rank].wanted)
            continue;
        window->members[rank].wanted = 0;
        window->members[rank].error = process_error(window_process(window, dead));
        answer(window, rank);
    }
    grant_locks(window);
}

static void hear_of_end(UNUSED struct process_watcher *watcher, struct process *process)
{
    for (struct window *window = window_table; window; window = window->hh.next) {
        int rank = group_rank_of(window->comm->group, process);
        if (rank == MPI_UNDEFINED)
            continue;
        fail_fetches(window);
        break_lock(window, rank);
    }
}

static void hear_of_revocation(uint64_t id)
{
    struct window *window;
    HASH_FIND(hh, window_table, &id, sizeof id, window);
    if (window)
        fail_fetches(window);
}

__attribute__((constructor)) static void listen_for_news(void)
{
    static struct process_watcher watcher = {.ended = hear_of_end};
    process_watch(&watcher);
    comm_revoked_hook = hear_of_revocation;
    notice_listen(NOTICE_WINDOW, hear);
}
