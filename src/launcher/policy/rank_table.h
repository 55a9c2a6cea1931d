/* Shows the reports of rank_reports.h to the user. Ranks in the same state share an entry. */
#pragma once

#include "launcher/common/string_list.h"
#include "launcher/policy/job.h"

struct rank_table_options {
    bool (*includes)(const struct rank *rank); /* NULL for every live rank */
    /* A table of at most so many ranks has an entry for each, with its host and pid. */
    size_t max_listed_singly;
    bool shows_stacks;
};

/* Adds the lines, which have no control characters. */
void rank_table_format(const struct job *job, struct rank_table_options options, struct string_list *lines);
/* Prints them as mpiexec's. */
void rank_table_print_with(struct job *job, struct rank_table_options options);
/* The same without stacks. */
void rank_table_print(struct job *job, bool (*includes)(const struct rank *rank));
/* Writes the report of each such rank to the event log. `why` is "deadlock" or "timeout". */
void rank_table_log(struct job *job, bool (*includes)(const struct rank *rank), const char *why);
