#include "launcher/policy/wait_graph.h"

#include "launcher/policy/rank_state.h"

#include <stdlib.h>

/* What the nodes of one world's ranks are judged by. */
struct view {
    const struct job *job;
    bool can_any_rank_act;
    const struct rank *finalize_holdout; /* a stuck rank of that world outside MPI_Finalize, or NULL */
};

/* NULL for a rank of another job, or of a world that has been forgotten. */
static struct rank *named_rank(const struct job *job, const struct blocked_node *node, uint32_t index)
{
    return job_find_rank(job, (struct process_id){.world = node->world, .rank = node->first + index});
}

static const struct rank *find_finalize_holdout(const struct world *world)
{
    for (uint32_t i = 0; i < world->size; i++) {
        const struct rank *rank = &world->ranks[i];
        if (rank->deadlock.is_stuck && !rank->deadlock.report->is_finalizing)
            return rank;
    }
    return NULL;
}

static bool can_named_rank_release(const struct job *job, const struct blocked_node *node)
{
    for (uint32_t i = 0; i < node->count; i++) {
        const struct rank *rank = named_rank(job, node, i);
        if (!rank || !rank->deadlock.is_stuck)
            return true;
        if (node->kind == BLOCKED_COLLECTIVE && !rank->deadlock.is_silent)
            return true;
    }
    return false;
}

/* The node after this one's tree. */
static const struct blocked_node *skip_tree(const struct blocked_node *node, const struct blocked_node *end)
{
    const struct blocked_node *next = node + 1;
    while (next < end && next->depth > node->depth)
        next++;
    return next;
}

// NOLINTNEXTLINE(misc-no-recursion): at most BLOCKED_MAX_DEPTH deep
static bool can_come_true(const struct view *view, const struct blocked_node *node,
                          const struct blocked_node *end)
{
    switch ((enum blocked_kind)node->kind) {
    case BLOCKED_ALL_OF:
    case BLOCKED_ANY_OF:
        break;
    case BLOCKED_SEND:
    case BLOCKED_RECEIVE:
    case BLOCKED_COLLECTIVE:
        return can_named_rank_release(view->job, node);
    case BLOCKED_ANY_RANK:
        return view->can_any_rank_act;
    case BLOCKED_FINALIZE:
        return !view->finalize_holdout;
    default:
        return true;
    }
    unsigned children = 0;
    unsigned true_children = 0;
    end = skip_tree(node, end);
    for (const struct blocked_node *child = node + 1; child < end; child = skip_tree(child, end)) {
        children++;
        if (can_come_true(view, child, end))
            true_children++;
    }
    return true_children == children || (node->kind == BLOCKED_ANY_OF && true_children > 0);
}

static bool can_any_tree_come_true(const struct view *view, const struct blocked_node *first,
                                   const struct blocked_node *end)
{
    for (const struct blocked_node *root = first; root < end; root = skip_tree(root, end))
        if (can_come_true(view, root, end))
            return true;
    return false;
}

static void strike_off(struct rank *rank)
{
    rank->deadlock.is_stuck = false;
    rank->deadlock.is_silent = false;
}

/* Returns whether it has changed anything. */
static bool reduce_rank(const struct view *view, struct rank *rank)
{
    if (!rank->deadlock.is_stuck)
        return false;
    const struct blocked_report *report = rank->deadlock.report;
    const struct blocked_node *background = report->nodes + report->wait_node_count;
    bool can_be_interrupted = report->survives_errors && view->can_any_rank_act;
    bool can_be_quit = report->expects_quit && view->can_any_rank_act;
    if (can_be_interrupted || can_be_quit || can_any_tree_come_true(view, report->nodes, background)) {
        strike_off(rank);
        return true;
    }
    if (rank->deadlock.is_silent &&
        can_any_tree_come_true(view, background, report->nodes + report->node_count)) {
        rank->deadlock.is_silent = false;
        return true;
    }
    return false;
}

static bool can_any_rank_act(const struct job *job)
{
    for (const struct world *world = job->worlds; world; world = world->hh.next) {
        for (uint32_t i = 0; i < world->size; i++) {
            const struct rank *rank = &world->ranks[i];
            if (!rank_is_gone(rank) && (!rank->deadlock.is_silent || rank->deadlock.report->knows_other_job))
                return true;
        }
    }
    return false;
}

/* Goes through each world both ways, so that a pipeline in either direction takes one pass. */
static bool reduce_once(struct job *job)
{
    bool has_changed = false;
    struct view view = {.job = job, .can_any_rank_act = can_any_rank_act(job)};
    for (struct world *world = job->worlds; world; world = world->hh.next) {
        view.finalize_holdout = find_finalize_holdout(world);
        for (uint32_t i = 0; i < world->size; i++)
            has_changed |= reduce_rank(&view, &world->ranks[i]);
        for (uint32_t i = world->size; i > 0; i--)
            has_changed |= reduce_rank(&view, &world->ranks[i - 1]);
    }
    return has_changed;
}

static uint64_t reduce_fully(struct job *job)
{
    while (reduce_once(job))
        continue;
    uint64_t stuck_count = 0;
    for (const struct world *world = job->worlds; world; world = world->hh.next)
        for (uint32_t i = 0; i < world->size; i++)
            if (world->ranks[i].deadlock.is_stuck)
                stuck_count++;
    return stuck_count;
}

/* Then its call is about to fail, although it may also need ranks that are stuck. */
static bool waits_for_gone_rank(const struct job *job, const struct blocked_report *report)
{
    for (uint32_t node = 0; node < report->node_count; node++) {
        for (uint32_t i = 0; i < report->nodes[node].count; i++) {
            const struct rank *rank = named_rank(job, &report->nodes[node], i);
            if (!rank || rank_is_gone(rank))
                return true;
        }
    }
    return false;
}

static bool counts(const struct rank *rank, enum blocked_state least)
{
    return rank && !rank_is_gone(rank) && rank->deadlock.state >= least;
}

/* `own` is the rank's entry for the other. */
static bool is_channel_empty(const struct rank *rank, const struct blocked_peer *own,
                             const struct rank *other)
{
    static const struct blocked_peer no_frames;
    const struct blocked_report *report = other->deadlock.report;
    struct blocked_peer key = {.world = rank->id.world, .rank = (uint32_t)rank->id.rank};
    const struct blocked_peer *theirs =
        bsearch(&key, blocked_report_peers(report), report->peer_count, sizeof key, blocked_peer_compare);
    if (!theirs)
        theirs = &no_frames;
    return !own->is_busy && own->frames_sent == theirs->frames_received &&
           own->frames_received == theirs->frames_sent;
}

/* Strikes off the ranks to which something is on its way that no leaf shows. */
static void allow_for_news(const struct job *job, struct rank *rank, enum blocked_state least)
{
    const struct blocked_report *report = rank->deadlock.report;
    if (waits_for_gone_rank(job, report))
        strike_off(rank);
    for (uint32_t i = 0; i < report->peer_count; i++) {
        const struct blocked_peer *peer = &blocked_report_peers(report)[i];
        struct rank *other =
            job_find_rank(job, (struct process_id){.world = peer->world, .rank = peer->rank});
        if (counts(other, least) && !is_channel_empty(rank, peer, other)) {
            strike_off(rank);
            strike_off(other);
        }
    }
}

uint64_t wait_graph_reduce(struct job *job, enum blocked_state least)
{
    for (struct world *world = job->worlds; world; world = world->hh.next) {
        for (uint32_t i = 0; i < world->size; i++) {
            struct rank *rank = &world->ranks[i];
            rank->deadlock.is_stuck = counts(rank, least);
            rank->deadlock.is_silent = rank->deadlock.is_stuck;
        }
    }
    /* Usually all wait for one that computes, and the counts of every pair need not be compared. */
    if (!reduce_fully(job))
        return 0;
    for (struct world *world = job->worlds; world; world = world->hh.next)
        for (uint32_t i = 0; i < world->size; i++)
            if (counts(&world->ranks[i], least))
                allow_for_news(job, &world->ranks[i], least);
    return reduce_fully(job);
}

const struct rank *wait_graph_awaited(const struct job *job, const struct rank *rank)
{
    struct view view = {.job = job,
                        .can_any_rank_act = can_any_rank_act(job),
                        .finalize_holdout = find_finalize_holdout(rank->world)};
    const struct blocked_node *node = rank->deadlock.report->nodes;
    const struct blocked_node *end = node + rank->deadlock.report->wait_node_count;
    const struct rank *itself = NULL;
    while (node < end) {
        if (can_come_true(&view, node, end)) {
            node = skip_tree(node, end);
            continue;
        }
        if (node->kind == BLOCKED_FINALIZE)
            return view.finalize_holdout;
        /* A wildcard names the rank itself too, which is seldom the one that was meant to send. */
        for (uint32_t i = 0; i < node->count; i++) {
            const struct rank *named = named_rank(job, node, i);
            if (named != rank)
                return named;
            itself = rank;
        }
        node++;
    }
    return itself;
}
