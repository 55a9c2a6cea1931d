#include "ft/protocol/gossip_apply.h"

#include "base/tracepoint.h"
#include "ft/protocol/gossip.h"

static bool is_own_finding(const struct node *node)
{
    return process_id_equal(node->informant, node->setup.self);
}

static bool names_self(const struct node *node, const struct fact *fact)
{
    return fact->world == node->setup.self.world && fact->first <= node_rank(node) &&
           node_rank(node) < fact->end;
}

static void learn_terminated(struct node *node, const struct fact *fact)
{
    if (names_self(node, fact))
        node_expel(node, TERMINATION_SILENCE);
    if (membership_set_terminated(node, membership_of(node, fact->world),
                                  (struct rank_range){fact->first, fact->end}, fact->code))
        gossip_log(node, *fact);
}

static bool is_part_of(const struct fact *fact, const struct fact *last)
{
    return fact->kind == FACT_SCOPE && process_id_equal(fact->origin, last->origin);
}

/* A termination counts only when its last range has come, or a process in its scope would first learn that
 * others have left, and raise errors about them. */
static void learn_scope(struct node *node, const struct fact *last)
{
    struct termination news = {.origin = last->origin, .cause = last->code, .status = last->status};
    bool everyone = last->world == 0;
    bool in_scope = everyone, was_leaving = node->leaving;
    for (const struct gossip_entry *entry = node->log; entry; entry = entry->hh.next)
        in_scope |= is_part_of(&entry->fact, last) && names_self(node, &entry->fact);
    node->terminates_everyone |= everyone;
    if (in_scope)
        node->is_terminating = node->leaving = true;
    if (!was_leaving && !is_own_finding(node)) {
        trace_event((struct event){EVENT_LEARN_TERMINATION, news.origin, node->informant, 0, news.status});
        if (in_scope)
            node->setup.driver->must_terminate(node, &news, everyone);
    }
    for (const struct gossip_entry *entry = node->log; entry && !everyone; entry = entry->hh.next)
        if (is_part_of(&entry->fact, last) && entry->fact.world)
            membership_set_terminated(node, membership_of(node, entry->fact.world),
                                      (struct rank_range){entry->fact.first, entry->fact.end},
                                      TERMINATION_IN_SCOPE);
    membership_set_done(node, news.origin);
}

/* The launcher's report of the failure that led to a revocation may still be on its way here. */
static void learn_named_failure(struct node *node, const struct fact *revocation)
{
    struct process_id failed = revocation->origin;
    if (!termination_is_failure(revocation->code) || !membership_find(node, failed.world) ||
        process_id_equal(failed, node->setup.self))
        return;
    struct rank_range rank = {(uint32_t)failed.rank, (uint32_t)failed.rank + 1};
    struct fact failure = fact_of_termination(failed.world, rank, revocation->code);
    learn_terminated(node, &failure);
}

/* With every rank in MPI_Finalize, the revocations that the launcher has forwarded need not go first. There
 * may be more of them than a process can send before it exits. */
static void learn_entered(struct node *node, uint64_t world)
{
    membership_of(node, world)->entered = true;
    if (world == node->setup.self.world)
        gossip_skip_history(node, world, node->forwarded_length);
}

static bool is_well_formed(const struct node *node, const struct fact *fact)
{
    if (fact->kind == 0 || fact->kind >= FACT_KINDS || fact->first > fact->end || fact->end == RANK_NONE)
        return false;
    bool has_ranks = fact->kind != FACT_REVOKE && fact->end > 0;
    if (has_ranks && !node_can_exist(node, (struct process_id){fact->world, fact->end - 1}))
        return false;
    if (!node_can_exist(node, fact->origin))
        return false;
    bool has_cause = fact->kind == FACT_TERMINATED || fact->kind == FACT_SCOPE;
    return fact->code < TERMINATION_CAUSE_COUNT && (!has_cause || fact->code != TERMINATION_NONE);
}

void facts_learn(struct node *node, struct fact fact)
{
    if (!is_well_formed(node, &fact))
        return;
    if (fact.kind == FACT_TERMINATED) {
        learn_terminated(node, &fact);
        return;
    }
    if (fact.kind == FACT_REVOKE)
        learn_named_failure(node, &fact);
    if (!gossip_log(node, fact))
        return;
    if (fact.kind == FACT_SCOPE && fact.number == 0) {
        learn_scope(node, &fact);
    } else if (fact.kind == FACT_CONNECTED) {
        membership_of(node, fact.origin.world)->is_in_connection_graph = true;
        membership_of(node, fact.world)->is_in_connection_graph = true;
    } else if (fact.kind == FACT_ENTERED) {
        learn_entered(node, fact.world);
    } else if (fact.kind == FACT_REVOKE && !is_own_finding(node) && !node->is_terminating) {
        trace_event((struct event){EVENT_LEARN_REVOKE, .informant = node->informant, .context = fact.world});
        node->setup.driver->revoked(node, fact.world);
    }
}
