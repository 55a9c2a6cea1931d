#include "launcher/policy/rank_reports.h"

#include "launcher/common/text.h"
#include "launcher/policy/address_exchange.h"
#include "launcher/policy/rank_state.h"

#include <assert.h>

/* A rank that seems to compute may be testing a request in a loop, and has this long to say so. */
#define POLL_TIMEOUT (200 * MILLISECOND)
/* How much longer those get that have not answered, or that are in a call. */
#define ANSWER_TIMEOUT (1800 * MILLISECOND)
/* An agent says that it has given up after INSPECTION_TIMEOUT, unless it is stuck itself. */
#define AGENT_TIMEOUT (INSPECTION_TIMEOUT + SECOND)

const char *rank_reports_find_line(const char *text, enum report_line_kind kind)
{
    while (text && *text) {
        if (*text == (char)kind)
            return text + 1;
        text = strchr(text, '\n');
        if (text)
            text++;
    }
    return NULL;
}

static void enter(struct job *job, enum collection_stage stage, int64_t timeout)
{
    job->reports.stage = stage;
    job_set_timer(job, TIMER_RANK_REPORTS, timeout);
}

static void set_answer(struct job *job, struct rank *rank, enum report_answer answer)
{
    job->reports.answer_counts[rank->report.answer]--;
    job->reports.answer_counts[answer]++;
    rank->report.answer = answer;
}

static bool has_all_answers(const struct report_collection *reports)
{
    bool may_improve = reports->stage == COLLECTION_ASKING && reports->answer_counts[ANSWER_PROVISIONAL];
    return !reports->answer_counts[ANSWER_AWAITED] && !may_improve;
}

static void ask_ranks(struct job *job)
{
    struct report_collection *reports = &job->reports;
    *reports = (struct report_collection){.number = reports->number + 1, .current = reports->next};
    for (struct world *world = job->worlds; world; world = world->hh.next) {
        for (struct rank *rank = world->ranks; rank < world->ranks + world->size; rank++) {
            free(rank->report.from_rank);
            free(rank->report.from_agent);
            bool can_answer = !rank_is_gone(rank) && address_exchange_is_complete(world);
            rank->report = (struct rank_report){.answer = can_answer ? ANSWER_AWAITED : ANSWER_NOT_ASKED};
            reports->answer_counts[rank->report.answer]++;
        }
    }
    struct agent_message request = {
        .type = AGENT_TO_RANK, .rank = every_rank_of(EVERY_WORLD), .link.type = LINK_WAIT_REPORT_REQUEST};
    job_send_to_all_hosts(job, request, NULL, 0);
    enter(job, COLLECTION_ASKING, reports->answer_counts[ANSWER_AWAITED] ? POLL_TIMEOUT : 0);
}

static void finish(struct job *job)
{
    /* The stage stays as it is meanwhile, so that a request from one of these keeps the reports for the rest.
     */
    const struct report_requests *requests = &job->reports.current;
    for (int i = 0; i < requests->count; i++)
        requests->done[i](job);
    enter(job, COLLECTION_IDLE, NEVER);
    if (job->reports.next.count)
        ask_ranks(job);
}

static struct inspection_request make_inspection_request(const struct job *job, const struct rank *rank)
{
    struct inspection_request request = {.rank = rank->id,
                                         .wants_stacks = job->reports.current.depth == REPORT_STACKS};
    const char *text = rank_reports_find_line(rank->report.from_rank, REPORT_LINE_RETURN_ADDRESSES);
    while (text && *text == ' ' && request.return_address_count < REPORT_MAX_RETURN_ADDRESSES) {
        char *end;
        request.return_addresses[request.return_address_count++] = strtoull(text, &end, 16);
        text = end;
    }
    return request;
}

static void ask_agents(struct job *job)
{
    struct byte_buffer *requests = memory_zeroed(job->host_count, sizeof *requests);
    for (const struct world *world = job->worlds; world; world = world->hh.next) {
        for (const struct rank *rank = world->ranks; rank < world->ranks + world->size; rank++) {
            struct inspection_request request = make_inspection_request(job, rank);
            if (!rank_is_gone(rank) && (request.wants_stacks || request.return_address_count))
                byte_buffer_append(&requests[rank->host->index], &request, sizeof request);
        }
    }
    struct agent_message message = {.type = AGENT_INSPECT, .number = job->reports.number};
    for (struct host *host = job->hosts; host < job->hosts + job->host_count; host++) {
        struct byte_buffer *own = &requests[host->index];
        host->is_inspecting = own->length > 0;
        if (host->is_inspecting) {
            job->reports.inspecting_host_count++;
            job_send_to_host(job, host, message, own->data, own->length);
        }
        byte_buffer_clear(own);
    }
    free(requests);
    enter(job, COLLECTION_INSPECTING, AGENT_TIMEOUT);
    if (!job->reports.inspecting_host_count)
        finish(job);
}

void rank_reports_collect(struct job *job, enum report_depth depth, void (*done)(struct job *job))
{
    struct report_requests *next = &job->reports.next;
    if (depth > next->depth)
        next->depth = depth;
    for (int i = 0; i < next->count; i++)
        if (next->done[i] == done)
            return;
    assert(next->count < (int)array_length(next->done));
    next->done[next->count++] = done;
    if (job->reports.stage == COLLECTION_IDLE)
        ask_ranks(job);
}

void rank_reports_on_wait_report(struct job *job, struct rank *rank, const char *text, size_t bytes)
{
    /* A rank that was computing sends its second report whenever it next polls. */
    bool is_asking = job->reports.stage == COLLECTION_ASKING || job->reports.stage == COLLECTION_OVERDUE;
    if (!is_asking || rank->report.answer == ANSWER_NOT_ASKED)
        return;
    free(rank->report.from_rank);
    rank->report.from_rank = text_format("%.*s", (int)bytes, text);
    if (rank_reports_find_line(rank->report.from_rank, REPORT_LINE_WILL_BE_REPLACED))
        set_answer(job, rank, ANSWER_AWAITED);
    else if (rank_reports_find_line(rank->report.from_rank, REPORT_LINE_MAY_BE_REPLACED))
        set_answer(job, rank, ANSWER_PROVISIONAL);
    else
        set_answer(job, rank, ANSWER_FINAL);
    if (has_all_answers(&job->reports))
        ask_agents(job);
}

static bool is_awaited(const struct job *job, const struct host *host, int number)
{
    return job->reports.stage == COLLECTION_INSPECTING && number == job->reports.number &&
           host->is_inspecting;
}

void rank_reports_on_inspected(struct job *job, struct rank *rank, int number, const char *text, size_t bytes)
{
    if (!is_awaited(job, rank->host, number))
        return;
    free(rank->report.from_agent);
    rank->report.from_agent = text_format("%.*s", (int)bytes, text);
    job_set_timer(job, TIMER_RANK_REPORTS, AGENT_TIMEOUT);
}

void rank_reports_on_inspection_over(struct job *job, struct host *host, int number)
{
    if (!is_awaited(job, host, number))
        return;
    host->is_inspecting = false;
    if (--job->reports.inspecting_host_count == 0)
        finish(job);
}

void rank_reports_on_timer(struct job *job)
{
    if (job->reports.stage == COLLECTION_INSPECTING)
        finish(job);
    else if (job->reports.stage == COLLECTION_ASKING && job->reports.answer_counts[ANSWER_AWAITED])
        enter(job, COLLECTION_OVERDUE, ANSWER_TIMEOUT);
    else
        ask_agents(job);
}
