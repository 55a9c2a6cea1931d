/* Contributions go up a tree, the proposal down, acceptances up, and the decision down. Members work together
 * only while they have the same view, and each termination starts the round afresh on the new tree. A
 * proposal that a member holds goes up in place of its contribution, so a decision that anyone may have seen
 * is made again.
 */
#include "ft/protocol/agreement.h"

#include "base/memory.h"
#include "base/tracepoint.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

enum kind {
    KIND_CONTRIBUTION = 1,
    KIND_PROPOSAL,
    KIND_SILENT_PROPOSAL, /* wants no acceptance */
    KIND_ACCEPTANCE,
    KIND_DECISION,
    KIND_QUESTION, /* to a child, which will not contribute again if it has decided */
};

/* A contribution or question that has come before its round or its view, or a question not yet answered. */
struct agreement_deferred {
    struct agreement_deferred *next;
    uint32_t sender;
    struct agreement_message message;
    uint32_t absent[];
};

static void set_value(struct agreement_value *value, const struct agreement_value *source)
{
    if (source->absent_count > 0) {
        value->absent = memory_resize(value->absent, source->absent_count, sizeof *value->absent);
        memcpy(value->absent, source->absent, source->absent_count * sizeof *value->absent);
    }
    value->flags = source->flags;
    value->unacked_failure = source->unacked_failure;
    value->absent_count = source->absent_count;
}

static struct agreement_value value_of(const struct agreement_message *message)
{
    return (struct agreement_value){.flags = message->flags,
                                    .unacked_failure = message->unacked_failure,
                                    .absent_count = message->absent_count,
                                    .absent = (uint32_t *)(message + 1)};
}

static bool send_value(struct agreement *agreement, uint32_t member, enum kind kind,
                       const struct agreement_value *value)
{
    /* Deciding has moved this member on to the next round. */
    uint32_t round = kind == KIND_DECISION ? agreement->round - 1 : agreement->round;
    struct agreement_message message = {
        .round = round,
        .kind = kind,
        .closing = agreement->closing && (kind != KIND_DECISION || agreement->phase == AGREEMENT_CLOSED),
        .is_proposal = agreement->tally_is_proposal,
        .unacked_failure = value->unacked_failure,
        .view_size = agreement->view.size,
        .absent_count = value->absent_count,
        .view_digest = agreement->view.digest,
        .flags = value->flags,
    };
    return agreement->setup.send(agreement, member, &message, value->absent);
}

static void send_empty(struct agreement *agreement, uint32_t member, enum kind kind)
{
    send_value(agreement, member, kind, &(struct agreement_value){0});
}

static uint32_t child(const struct agreement *agreement, uint32_t index)
{
    return agreement_view_member(&agreement->view, agreement->place.first_child + index);
}

/* 0 unless the member is a child. */
static uint64_t child_bit(const struct agreement *agreement, uint32_t member)
{
    uint32_t index = agreement_view_position(&agreement->view, member) - agreement->place.first_child;
    return index < agreement->place.child_count ? UINT64_C(1) << index : 0;
}

static bool is_pair(const struct agreement *agreement)
{
    return agreement->place.live == 2;
}

static bool coordinates(const struct agreement *agreement)
{
    return agreement->place.position == 0 || is_pair(agreement);
}

static bool in_view(const struct agreement *agreement, const struct agreement_message *message)
{
    return message->view_size == agreement->view.size && message->view_digest == agreement->view.digest;
}

/* Its sender will come to a later view, and send it again there. */
static bool is_outdated(const struct agreement *agreement, const struct agreement_message *message)
{
    return message->view_size <= agreement->view.size && !in_view(agreement, message);
}

static void decide(struct agreement *agreement, const struct agreement_value *value)
{
    uint32_t round = agreement->round++;
    set_value(&agreement->decision, value);
    agreement->phase = agreement->closing ? AGREEMENT_CLOSED : AGREEMENT_IDLE;
    for (uint32_t i = 0; i < agreement->place.child_count && !agreement->partner_served; i++) {
        send_value(agreement, child(agreement, i), KIND_DECISION, &agreement->decision);
        if (i == 0 && !agreement->closing)
            trace_point(POINT_MID_DECISION);
    }
    struct agreement_deferred *deferred, *next;
    LL_FOREACH_SAFE (agreement->kept, deferred, next) {
        if (deferred->message.round != round)
            continue;
        send_value(agreement, deferred->sender, KIND_DECISION, &agreement->decision);
        LL_DELETE(agreement->kept, deferred);
        free(deferred);
    }
}

static void pass_on_acceptance(struct agreement *agreement)
{
    if (agreement->awaited)
        return;
    if (coordinates(agreement)) {
        decide(agreement, &agreement->held);
        return;
    }
    agreement->phase = AGREEMENT_ACCEPTED;
    send_empty(agreement, agreement->place.parent, KIND_ACCEPTANCE);
}

/* A leaf is sure to hold the proposal before it can follow another coordinator if the coordinator's own
 * message is certain to reach it. */
static bool propose_silently(struct agreement *agreement, uint32_t index)
{
    const struct agreement_place *place = &agreement->place;
    if (is_pair(agreement))
        return agreement->partner_served;
    bool leaf = (uint64_t)(place->first_child + index) * agreement->setup.fan_out + 1 >= place->live;
    return agreement->setup.one_host && place->position == 0 && leaf &&
           send_value(agreement, child(agreement, index), KIND_SILENT_PROPOSAL, &agreement->held);
}

static void hold(struct agreement *agreement, const struct agreement_value *value)
{
    set_value(&agreement->held, value);
    agreement->holding = true;
}

static void propose(struct agreement *agreement, const struct agreement_value *value)
{
    hold(agreement, value);
    agreement->phase = AGREEMENT_PROPOSING;
    for (uint32_t i = 0; i < agreement->place.child_count; i++) {
        if (propose_silently(agreement, i))
            continue;
        agreement->awaited |= UINT64_C(1) << i;
        send_value(agreement, child(agreement, i), KIND_PROPOSAL, &agreement->held);
    }
    pass_on_acceptance(agreement);
}

static void pass_on_tally(struct agreement *agreement)
{
    if (agreement->awaited)
        return;
    struct agreement_value value = agreement->tally;
    if (!coordinates(agreement)) {
        agreement->phase = AGREEMENT_CONTRIBUTED;
        send_value(agreement, agreement->place.parent, KIND_CONTRIBUTION, &value);
        if (!agreement->closing)
            trace_point(POINT_MID_AGREEMENT);
        return;
    }
    if (agreement->closing) {
        decide(agreement, &value);
        return;
    }
    if (!agreement->tally_is_proposal) {
        value.absent = agreement->view.terminated;
        value.absent_count = agreement->view.size;
    }
    trace_point(POINT_MID_AGREEMENT);
    propose(agreement, &value);
}

static void count_contribution(struct agreement *agreement, uint32_t sender,
                               const struct agreement_message *message)
{
    agreement->awaited &= ~child_bit(agreement, sender);
    struct agreement_value value = value_of(message);
    /* Of two proposals that of the lower member wins, which matters only where that is the coordinator. */
    if (message->is_proposal && (!agreement->tally_is_proposal || sender < agreement->setup.self)) {
        set_value(&agreement->tally, &value);
        agreement->tally_is_proposal = true;
    } else if (!agreement->tally_is_proposal) {
        agreement->tally.flags &= value.flags;
        agreement->tally.unacked_failure |= value.unacked_failure;
    }
}

static bool is_due(const struct agreement *agreement, const struct agreement_message *message)
{
    return message->kind == KIND_CONTRIBUTION && agreement->phase == AGREEMENT_GATHERING &&
           message->round == agreement->round && message->closing == agreement->closing &&
           in_view(agreement, message);
}

static void read_kept(struct agreement *agreement)
{
    struct agreement_deferred *deferred, *next;
    LL_FOREACH_SAFE (agreement->kept, deferred, next) {
        if (is_due(agreement, &deferred->message))
            count_contribution(agreement, deferred->sender, &deferred->message);
        else if (!is_outdated(agreement, &deferred->message))
            continue;
        LL_DELETE(agreement->kept, deferred);
        free(deferred);
    }
}

static void gather(struct agreement *agreement)
{
    struct agreement_value own = {.flags = agreement->own_flags,
                                  .unacked_failure = agreement->own_unacked_failure};
    set_value(&agreement->tally, agreement->holding ? &agreement->held : &own);
    agreement->tally_is_proposal = agreement->holding;
    agreement->phase = AGREEMENT_GATHERING;
    agreement->awaited = (UINT64_C(1) << agreement->place.child_count) - 1;
    agreement->partner_served = false;
    if (is_pair(agreement)) {
        bool is_delivery_certain =
            send_value(agreement, child(agreement, 0), KIND_CONTRIBUTION, &agreement->tally);
        agreement->partner_served = is_delivery_certain && agreement->setup.one_host;
    }
    read_kept(agreement);
    pass_on_tally(agreement);
}

static void take_place(struct agreement *agreement)
{
    const struct agreement_setup *setup = &agreement->setup;
    agreement->place = agreement_view_place(&agreement->view, setup->self, setup->size, setup->fan_out);
    agreement->view_changed = false;
}

void agreement_create(struct agreement *agreement, const struct agreement_setup *setup)
{
    assert(setup->self < setup->size && setup->fan_out >= 2 && setup->fan_out <= AGREEMENT_FAN_OUT_LIMIT);
    *agreement = (struct agreement){.setup = *setup};
    take_place(agreement);
}

void agreement_destroy(struct agreement *agreement)
{
    struct agreement_deferred *deferred, *next;
    LL_FOREACH_SAFE (agreement->kept, deferred, next)
        free(deferred);
    free(agreement->decision.absent);
    free(agreement->held.absent);
    free(agreement->tally.absent);
    agreement_view_destroy(&agreement->view);
}

void agreement_start(struct agreement *agreement, uint64_t flags, bool unacked_failure)
{
    assert(agreement->phase == AGREEMENT_IDLE);
    agreement_advance(agreement);
    agreement->own_flags = flags;
    agreement->own_unacked_failure = unacked_failure;
    agreement->holding = false;
    gather(agreement);
}

void agreement_close(struct agreement *agreement)
{
    agreement->closing = true;
    agreement_start(agreement, 0, false);
}

void agreement_note_termination(struct agreement *agreement, uint32_t member, bool failed)
{
    assert(member < agreement->setup.size && member != agreement->setup.self);
    if (!agreement_view_add(&agreement->view, member))
        return;
    agreement->view_changed = true;
    agreement->own_unacked_failure |= failed;
}

void agreement_advance(struct agreement *agreement)
{
    if (!agreement->view_changed)
        return;
    take_place(agreement);
    if (!agreement_is_running(agreement))
        return;
    for (uint32_t i = 0; i < agreement->place.child_count; i++)
        send_empty(agreement, child(agreement, i), KIND_QUESTION);
    gather(agreement);
}

static void keep(struct agreement *agreement, uint32_t sender, const struct agreement_message *message)
{
    size_t list_bytes = message->absent_count * sizeof(uint32_t);
    struct agreement_deferred *deferred = memory_allocate(sizeof *deferred + list_bytes);
    deferred->sender = sender;
    deferred->message = *message;
    memcpy(deferred->absent, message + 1, list_bytes);
    LL_PREPEND(agreement->kept, deferred);
}

static bool is_request(const struct agreement_message *message)
{
    return message->kind == KIND_CONTRIBUTION || message->kind == KIND_QUESTION;
}

static void receive_in_round(struct agreement *agreement, uint32_t sender,
                             const struct agreement_message *message)
{
    struct agreement_value value = value_of(message);
    if (message->kind == KIND_DECISION) {
        decide(agreement, &value);
    } else if (message->kind == KIND_SILENT_PROPOSAL) {
        hold(agreement, &value);
    } else if (!in_view(agreement, message)) {
        return;
    } else if (message->kind == KIND_PROPOSAL && is_pair(agreement)) {
        send_empty(agreement, sender, KIND_ACCEPTANCE); /* the contribution before it gave the same value */
    } else if (message->kind == KIND_PROPOSAL && agreement->phase == AGREEMENT_CONTRIBUTED) {
        propose(agreement, &value);
    } else if (message->kind == KIND_ACCEPTANCE && agreement->phase == AGREEMENT_PROPOSING) {
        agreement->awaited &= ~child_bit(agreement, sender);
        pass_on_acceptance(agreement);
    }
}

static const struct agreement_message *parse(const void *bytes, size_t length)
{
    const struct agreement_message *message = bytes;
    bool whole =
        length >= sizeof *message && length - sizeof *message == message->absent_count * sizeof(uint32_t);
    return whole ? message : NULL;
}

void agreement_receive(struct agreement *agreement, uint32_t member, const void *bytes, size_t length)
{
    const struct agreement_message *message = parse(bytes, length);
    if (!message || member >= agreement->setup.size || agreement_view_contains(&agreement->view, member))
        return;
    agreement_advance(agreement);
    /* A round cannot be decided before all have decided the one before, so members are one apart at most. */
    uint32_t ahead = message->round - agreement->round;
    bool is_one_behind = ahead == UINT32_MAX;
    if (is_one_behind) {
        if (is_request(message) || message->kind == KIND_PROPOSAL)
            send_value(agreement, member, KIND_DECISION, &agreement->decision);
    } else if (is_due(agreement, message)) {
        count_contribution(agreement, member, message);
        pass_on_tally(agreement);
    } else if (is_request(message)) {
        if (ahead <= 1 && !is_outdated(agreement, message))
            keep(agreement, member, message);
    } else if (ahead == 0 && agreement_is_running(agreement) && message->closing == agreement->closing) {
        receive_in_round(agreement, member, message);
    }
}

bool agreement_answer_closed(const void *bytes, size_t length, struct agreement_message *reply)
{
    const struct agreement_message *message = parse(bytes, length);
    if (!message || !message->closing)
        return false;
    *reply = (struct agreement_message){
        .round = message->round, .kind = is_request(message) ? KIND_DECISION : 0, .closing = true};
    return true;
}

size_t agreement_awaited(const struct agreement *agreement, uint32_t members[AGREEMENT_FAN_OUT_LIMIT])
{
    size_t count = 0;
    if (!agreement_is_running(agreement) || agreement->view_changed)
        return 0;
    for (uint32_t i = 0; i < agreement->place.child_count; i++)
        if (agreement->awaited >> i & 1)
            members[count++] = child(agreement, i);
    if (count == 0)
        members[count++] = agreement->place.parent;
    return count;
}
