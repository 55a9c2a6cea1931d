/* Finds out where the ranks are. First each rank is asked for its call and what it waits for. Then the agents
 * add source lines and stack traces. rank_table.h shows the result. The job goes on meanwhile. */
#pragma once

#include "base/rank_report_format.h"
#include "launcher/policy/job.h"

/* `done` is called from a later input of the policy, also if some ranks or hosts never answer. The reports
 * are valid in that call. A request that comes during a collection is served by the next one, and requests
 * with the same function are served together, by one call. */
void rank_reports_collect(struct job *job, enum report_depth depth, void (*done)(struct job *job));

void rank_reports_on_wait_report(struct job *job, struct rank *rank, const char *text, size_t bytes);
void rank_reports_on_inspected(struct job *job, struct rank *rank, int number, const char *text,
                               size_t bytes);
void rank_reports_on_inspection_over(struct job *job, struct host *host, int number);
void rank_reports_on_timer(struct job *job);

/* The first line of that kind in a report, after the character of its kind; NULL if there is none. The text
 * may be NULL. */
const char *rank_reports_find_line(const char *text, enum report_line_kind kind);
