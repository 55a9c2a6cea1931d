#include "ft/protocol/claim.h"

#include "base/hash_table.h"
#include "base/memory.h"

#include <assert.h>
#include <stdlib.h>

/* Stands in for the failure timeout where that is off. */
#define DEFAULT_SILENCE_LIMIT (10 * SECOND)

static const struct process_id nobody = {0};

/* What this process has answered about one claim. It is kept for good, since a claimant may come at any time.
 */
struct claim_record {
    uint64_t context;
    struct process_id holder;         /* to whom it has granted the claim, as the arbiter */
    struct process_id lowest_arbiter; /* it has promised to accept no grant from a member before this one */
    UT_hash_handle hh;
};

enum claim_stage {
    CLAIM_REQUESTING, /* it waits for the arbiter's answer */
    CLAIM_WAITING,    /* the arbiter has granted the claim to another */
    CLAIM_QUERYING,   /* it has the grant, but an earlier arbiter may have made a winner */
    CLAIM_WON,
};

/* A member that must be known not to be the winner before this process goes on. */
struct rival {
    struct process_id process;
    bool has_denied;
    int64_t silence; /* for how long it has been queried in vain since it left */
};

/* This process's own claim. */
struct claim {
    struct claim_record *record;
    struct process_span *members;
    size_t span_count;
    /* It only moves on through the members. Beyond the last, `arbiter_span` is `span_count`. */
    struct process_id arbiter;
    size_t arbiter_span;
    enum claim_stage stage;
    struct process_id replaced; /* the last holder that was found to be out, or nobody */
    /* The holder while it waits, and every member while it queries. Those before `first_rival` are out. */
    struct rival *rivals;
    size_t rival_count, first_rival;
    int64_t retry_at, pause;
};

static struct claim_record *record_of(struct node *node, uint64_t context)
{
    struct claim_record *record;
    HASH_FIND(hh, node->claim_records, &context, sizeof context, record);
    if (!record) {
        record = memory_zeroed(1, sizeof *record);
        record->context = context;
        HASH_ADD(hh, node->claim_records, context, sizeof context, record);
    }
    return record;
}

static bool is_self(const struct node *node, struct process_id process)
{
    return process_id_equal(process, node->setup.self);
}

/* The arbiter's whole part: a compare-and-swap. Returns the holder. */
static struct process_id grant(struct claim_record *record, struct process_id claimant,
                               struct process_id replaced)
{
    if (process_id_equal(record->holder, nobody) || process_id_equal(record->holder, replaced))
        record->holder = claimant;
    return record->holder;
}

/* The claimant. */

static void enter_stage(struct claim *claim, enum claim_stage stage, const struct process_span *rivals,
                        size_t span_count)
{
    claim->stage = stage;
    claim->retry_at = claim->pause = 0;
    claim->first_rival = 0;
    size_t count = 0;
    for (size_t i = 0; i < span_count; i++)
        count += rivals[i].count;
    claim->rivals = memory_resize(claim->rivals, count, sizeof *claim->rivals);
    claim->rival_count = 0;
    for (size_t i = 0; i < span_count; i++)
        for (uint32_t j = 0; j < rivals[i].count; j++)
            claim->rivals[claim->rival_count++] =
                (struct rival){.process = {rivals[i].world, rivals[i].first + j}};
}

static struct process_id first_of(const struct process_span *span)
{
    return (struct process_id){.world = span->world, .rank = span->first};
}

static bool has_arbiter(const struct claim *claim)
{
    return claim->arbiter_span < claim->span_count;
}

static void pass_over_arbiter(struct claim *claim)
{
    const struct process_span *span = &claim->members[claim->arbiter_span];
    if (++claim->arbiter.rank < (uint64_t)span->first + span->count)
        return;
    claim->arbiter_span++;
    if (has_arbiter(claim))
        claim->arbiter = first_of(span + 1);
}

/* The processes of a world that has entered MPI_Finalize claim nothing, and may exit without a word. */
static bool has_entered_finalize(const struct node *node, struct process_id process)
{
    const struct membership *membership = membership_find(node, process.world);
    return membership && membership->entered;
}

static bool can_arbitrate(const struct node *node, struct process_id process)
{
    return membership_termination_of(node, process) == TERMINATION_NONE &&
           !has_entered_finalize(node, process) &&
           !process_id_precedes(process, node->claim->record->lowest_arbiter);
}

/* False if the others have promised to ignore every member that is left, as they do once they count this
 * process as terminated. It will hear of that. */
static bool choose_arbiter(struct node *node)
{
    struct claim *claim = node->claim;
    while (has_arbiter(claim) && !can_arbitrate(node, claim->arbiter)) {
        pass_over_arbiter(claim);
        enter_stage(claim, CLAIM_REQUESTING, NULL, 0);
    }
    return has_arbiter(claim);
}

static void on_holder(struct node *node, struct process_id holder)
{
    struct claim *claim = node->claim;
    struct process_span only_holder = process_span_of(holder);
    if (!is_self(node, holder))
        enter_stage(claim, CLAIM_WAITING, &only_holder, 1);
    else if (process_id_equal(claim->arbiter, first_of(claim->members)))
        enter_stage(claim, CLAIM_QUERYING, NULL, 0); /* there was no earlier arbiter */
    else
        enter_stage(claim, CLAIM_QUERYING, claim->members, claim->span_count);
}

static bool has_left(const struct node *node, struct process_id process)
{
    return termination_state(membership_termination_of(node, process)) == PROCESS_LEFT;
}

/* A winner counts as having left once it is in the scope of another's quit, and yet it goes on writing its
 * result. So one that has left is out only when it is known to be done. */
static bool is_out(const struct node *node, const struct rival *rival)
{
    if (rival->has_denied || is_self(node, rival->process) || has_entered_finalize(node, rival->process))
        return true;
    if (!has_left(node, rival->process))
        return membership_termination_of(node, rival->process) != TERMINATION_NONE;
    const struct membership *membership = membership_find(node, rival->process.world);
    return rank_set_contains(&membership->done, (uint32_t)rival->process.rank);
}

static bool are_rivals_out(const struct node *node)
{
    struct claim *claim = node->claim;
    while (claim->first_rival < claim->rival_count && is_out(node, &claim->rivals[claim->first_rival]))
        claim->first_rival++;
    return claim->first_rival == claim->rival_count;
}

static void query_rivals(struct node *node)
{
    struct claim *claim = node->claim;
    int64_t limit = node->setup.timeout == NEVER ? DEFAULT_SILENCE_LIMIT : node->setup.timeout;
    for (size_t i = claim->first_rival; i < claim->rival_count; i++) {
        struct rival *rival = &claim->rivals[i];
        if (is_out(node, rival))
            continue;
        /* Pauses are summed, since the clock also runs while this process is stopped and asks nothing. */
        if (has_left(node, rival->process))
            rival->silence += claim->pause;
        if (rival->silence > limit)
            membership_set_done(node, rival->process);
        node_send(node, DATAGRAM_CLAIM_QUERY, rival->process, (int64_t)claim->record->context, claim->arbiter,
                  0);
    }
}

/* Takes the steps that need no datagram. */
static void advance(struct node *node)
{
    struct claim *claim = node->claim;
    for (;;) {
        if (claim->stage == CLAIM_REQUESTING && is_self(node, claim->arbiter)) {
            on_holder(node, grant(claim->record, node->setup.self, claim->replaced));
        } else if (claim->stage == CLAIM_WAITING && are_rivals_out(node)) {
            claim->replaced = claim->rivals[0].process;
            enter_stage(claim, CLAIM_REQUESTING, NULL, 0);
        } else {
            break;
        }
    }
    if (claim->stage == CLAIM_QUERYING && are_rivals_out(node)) {
        claim->stage = CLAIM_WON;
        node->setup.driver->claim_won(node);
    }
}

void claim_settle(struct node *node)
{
    struct claim *claim = node->claim;
    if (!claim || claim->stage == CLAIM_WON || node->is_terminating || !choose_arbiter(node))
        return;
    advance(node);
    /* The failure detector watches a holder that is live. */
    bool is_idle = claim->stage == CLAIM_WAITING && !has_left(node, claim->rivals[0].process);
    if (claim->stage == CLAIM_WON || is_idle)
        return;
    if (claim->retry_at <= node->now) {
        if (claim->stage == CLAIM_REQUESTING)
            node_send(node, DATAGRAM_CLAIM_REQUEST, claim->arbiter, (int64_t)claim->record->context,
                      claim->replaced, 0);
        else
            query_rivals(node);
        claim->pause = pause_after(claim->pause);
        claim->retry_at = node->now + claim->pause;
    }
    node_wake_by(node, claim->retry_at);
}

void claim_begin(struct node *node, uint64_t context, struct process_span *members, size_t count)
{
    assert(!node->claim && count > 0);
    node->claim = memory_allocate(sizeof *node->claim);
    *node->claim = (struct claim){.record = record_of(node, context),
                                  .members = members,
                                  .span_count = count,
                                  .arbiter = first_of(members),
                                  .stage = CLAIM_REQUESTING};
}

static int compare_with_rival(const void *key, const void *element)
{
    struct process_id process = *(const struct process_id *)key;
    const struct rival *rival = element;
    if (process_id_equal(process, rival->process))
        return 0;
    return process_id_precedes(process, rival->process) ? -1 : 1;
}

static void on_answer(struct node *node, const struct datagram *answer)
{
    struct claim *claim = node->claim;
    if (!claim || claim->record->context != (uint64_t)answer->value || !has_arbiter(claim))
        return;
    struct process_id arbiter = claim->arbiter;
    if (answer->kind == DATAGRAM_CLAIM_HOLDER) {
        /* One that names the replaced holder answers an earlier request. */
        if (claim->stage == CLAIM_REQUESTING && process_id_equal(answer->from, arbiter) &&
            !process_id_equal(answer->subject, claim->replaced))
            on_holder(node, answer->subject);
        return;
    }
    struct rival *rival =
        bsearch(&answer->from, claim->rivals, claim->rival_count, sizeof *rival, compare_with_rival);
    if (!rival || !process_id_equal(answer->subject, arbiter))
        return;
    rival->silence = 0;
    /* A holder that has not won yet may still do so, unless it has left: then it has ceased to claim. */
    bool may_still_win = claim->stage == CLAIM_WAITING && !(answer->flags & DATAGRAM_LEAVING);
    if (!(answer->flags & DATAGRAM_WINNER) && !may_still_win)
        rival->has_denied = true;
}

/* Any member. */

static void on_request(struct node *node, const struct datagram *request)
{
    struct claim_record *record = record_of(node, (uint64_t)request->value);
    node_send(node, DATAGRAM_CLAIM_HOLDER, request->from, request->value,
              grant(record, request->from, request->subject), 0);
}

static void on_query(struct node *node, const struct datagram *query)
{
    struct claim_record *record = record_of(node, (uint64_t)query->value);
    /* An earlier arbiter's grant may still be on its way here. */
    if (process_id_precedes(record->lowest_arbiter, query->subject))
        record->lowest_arbiter = query->subject;
    bool is_winner = node->claim && node->claim->record == record && node->claim->stage == CLAIM_WON;
    node_send(node, DATAGRAM_CLAIM_STATE, query->from, query->value, query->subject,
              is_winner ? DATAGRAM_WINNER : 0);
}

void claim_receive(struct node *node, const struct datagram *datagram)
{
    if (datagram->kind == DATAGRAM_CLAIM_REQUEST)
        on_request(node, datagram);
    else if (datagram->kind == DATAGRAM_CLAIM_QUERY)
        on_query(node, datagram);
    else
        on_answer(node, datagram);
}

struct process_id claim_holder(const struct node *node)
{
    const struct claim *claim = node->claim;
    return claim && claim->stage == CLAIM_WAITING ? claim->rivals[0].process : nobody;
}

void claim_destroy(struct node *node)
{
    HASH_DESTROY_ALL(node->claim_records, free);
    if (!node->claim)
        return;
    free(node->claim->members);
    free(node->claim->rivals);
    free(node->claim);
}
