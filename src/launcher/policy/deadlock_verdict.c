#include "launcher/policy/deadlock_verdict.h"

#include "launcher/common/text.h"
#include "launcher/policy/job_cancel.h"
#include "launcher/policy/rank_reports.h"
#include "launcher/policy/rank_table.h"
#include "launcher/policy/wait_graph.h"

#include <stdlib.h>

enum { MAX_NAMED_RANKS = 8 }; /* of a cycle */

static char *name_of(const struct rank *rank)
{
    if (rank->world->number == 0)
        return text_format("rank %u", (unsigned)rank->id.rank);
    return text_format("rank %u of world %u", (unsigned)rank->id.rank, rank->world->number);
}

static void append_rank(char **line, const char *words, const struct rank *rank)
{
    char *name = name_of(rank);
    char *longer = text_format("%s%s%s", *line, words, name);
    free(name);
    free(*line);
    *line = longer;
}

/* Whom a rank waits for is stuck too. So as many steps as there are stuck ranks end in a cycle, unless some
 * report names nobody. */
static const struct rank *find_cycle(const struct job *job, const struct rank *rank, uint64_t stuck_count)
{
    for (uint64_t step = 0; rank && step < stuck_count; step++)
        rank = wait_graph_awaited(job, rank);
    return rank;
}

static bool precedes(const struct rank *left, const struct rank *right)
{
    if (left->world != right->world)
        return left->world->number < right->world->number;
    return left->id.rank < right->id.rank;
}

/* As in "rank 0 waits for rank 1, which waits for rank 0". */
static void print_cycle(struct job *job, const struct rank *member)
{
    const struct rank *lowest = member;
    unsigned length = 1;
    for (const struct rank *rank = wait_graph_awaited(job, member); rank != member;
         rank = wait_graph_awaited(job, rank)) {
        length++;
        if (precedes(rank, lowest))
            lowest = rank;
    }
    char *line = name_of(lowest);
    const struct rank *rank = lowest;
    for (unsigned step = 0; step < length && step < MAX_NAMED_RANKS; step++) {
        rank = wait_graph_awaited(job, rank);
        append_rank(&line, step == 0 ? " waits for " : ", which waits for ", rank);
    }
    if (length > MAX_NAMED_RANKS)
        job_print(job, "deadlock: %s, and so on in a cycle of %u ranks", line, length);
    else
        job_print(job, "deadlock: %s", line);
    free(line);
}

static bool is_deadlocked(const struct rank *rank)
{
    return rank->deadlock.is_deadlocked;
}

static void on_reports_collected(struct job *job)
{
    rank_table_print(job, is_deadlocked);
    rank_table_log(job, is_deadlocked, "deadlock");
    if (job->setup.on_deadlock == ON_DEADLOCK_ABORT)
        job_cancel_on_deadlock_reported(job);
}

static bool waits_in_send(const struct blocked_report *report)
{
    for (uint32_t i = 0; i < report->wait_node_count; i++)
        if (report->nodes[i].kind == BLOCKED_RECEIVE)
            return true;
    return false;
}

void deadlock_verdict_give(struct job *job)
{
    const struct rank *first_new = NULL;
    uint64_t count = 0;
    bool has_blocked_send = false;
    for (struct world *world = job->worlds; world; world = world->hh.next) {
        for (uint32_t i = 0; i < world->size; i++) {
            struct rank *rank = &world->ranks[i];
            if (!rank->deadlock.is_stuck)
                continue;
            if (!first_new && !rank->deadlock.is_deadlocked)
                first_new = rank;
            rank->deadlock.is_deadlocked = true;
            has_blocked_send |= waits_in_send(rank->deadlock.report);
            count++;
        }
    }
    const struct rank *cycle = find_cycle(job, first_new, count);
    if (cycle)
        print_cycle(job, cycle);
    else
        job_print(job, "deadlock: every rank waits, and nothing is on its way to any");
    if (has_blocked_send && job->setup.buffers_no_send)
        job_print(job,
                  "under --check no send is buffered: a program that runs without it relies on buffering, "
                  "which MPI does not promise");
    rank_reports_collect(job, REPORT_CALLS, on_reports_collected);
    if (job->setup.on_deadlock == ON_DEADLOCK_WARN)
        return;
    char *line = text_format("the job was terminated because %llu %s deadlocked", (unsigned long long)count,
                             count == 1 ? "rank is" : "ranks are");
    job_note_outcome(job, OUTCOME_CANCELED, STATUS_TIMEOUT, NULL, line);
    free(line);
    job_cancel_on_deadlock(job);
}
