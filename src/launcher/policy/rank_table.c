#include "launcher/policy/rank_table.h"

#include "base/hash_table.h"
#include "launcher/common/text.h"
#include "launcher/policy/rank_ranges.h"
#include "launcher/policy/rank_reports.h"
#include "launcher/policy/rank_state.h"

#include <stdio.h>

/* Two ranks that wait for each other are easier to read one by one than as "r+1". */
enum { MIN_SHARED_RANKS = 3 };
/* Ranks at one call that differ in more ways than this are summed up, as in the rounds of a collective. */
enum { MAX_VARIANTS = 4 };
enum { MAX_ENTRIES = 64, MAX_STACKS = 16 };

#define INDENT "    "

/* The ways to describe a rank. Ranks share an entry if they have the same description in one of them. */
enum view {
    VIEW_ABSOLUTE, /* "waiting for rank 5" */
    VIEW_RELATIVE, /* "waiting for rank r+1" */
    VIEW_SUMMARY,  /* no peers, tags or communicators */
    VIEW_STACK,
    VIEW_COUNT,
};

/* Ranks of one world with the same description. */
struct rank_group {
    char *description; /* lines, of which the first continues "rank 3 " */
    enum view view;
    uint32_t *ranks;
    size_t count;
    size_t variant_count; /* of a summary: how many groups of the other views its ranks form */
    UT_hash_handle hh;
};

struct table {
    const struct world *world;
    struct string_list *lines;
    bool lists_singly;
    size_t entry_count, stack_count;
    size_t ranks_left_out, stacks_left_out;
};

/* Descriptions */

static void append(struct byte_buffer *text, const char *words)
{
    byte_buffer_append(text, words, strlen(words));
}

/* The shorter way round, so that the last rank of a ring waits for r+1 like the others. */
static void append_offset(struct byte_buffer *text, const struct rank *rank, uint64_t peer)
{
    int64_t size = rank->world->size;
    int64_t offset = ((int64_t)(peer % (uint64_t)size) - (int64_t)rank->id.rank + size) % size;
    char words[32];
    snprintf(words, sizeof words, offset ? "r%+lld" : "r",
             (long long)(offset > size / 2 ? offset - size : offset));
    append(text, words);
}

static void append_line(struct byte_buffer *text, const char *line, const struct rank *rank, enum view view)
{
    while (*line && *line != '\n') {
        size_t length = strcspn(line, REPORT_RANK_MARK "\n");
        byte_buffer_append(text, line, length);
        line += length;
        if (*line != REPORT_RANK_MARK[0])
            continue;
        line++;
        if (view == VIEW_RELATIVE) {
            append_offset(text, rank, strtoull(line, NULL, 10));
            line += strspn(line, "0123456789");
        }
    }
}

static void append_details(struct byte_buffer *text, const char *report, enum report_line_kind kind,
                           const struct rank *rank, enum view view)
{
    for (const char *line = rank_reports_find_line(report, kind); line;
         line = rank_reports_find_line(strchr(line, '\n'), kind)) {
        append(text, "\n" INDENT);
        append_line(text, line, rank, view);
    }
}

static const char *find_call(const struct rank *rank)
{
    const char *call = rank_reports_find_line(rank->report.from_rank, REPORT_LINE_CALL);
    if (call)
        return call;
    if (rank->state == RANK_STARTED)
        return "has not called MPI_Init";
    return rank->report.answer == ANSWER_NOT_ASKED ? "is in MPI_Init" : "does not answer";
}

static void append_state(struct byte_buffer *text, const struct rank *rank, enum view view)
{
    const struct rank_report *report = &rank->report;
    append_line(text, find_call(rank), rank, view);
    const char *peers = rank_reports_find_line(report->from_rank, REPORT_LINE_PEERS);
    if (peers) {
        append(text, ", waiting for ");
        append_line(text, view == VIEW_SUMMARY ? "other ranks" : peers, rank, view);
    }
    append_details(text, report->from_agent, REPORT_LINE_CALL_SITE, rank, view);
    append_details(text, report->from_agent, REPORT_LINE_REMARK, rank, view);
    if (view != VIEW_SUMMARY) {
        append_details(text, report->from_rank, REPORT_LINE_NEED, rank, view);
        append_details(text, report->from_rank, REPORT_LINE_UNMATCHED, rank, view);
    } else if (rank_reports_find_line(report->from_rank, REPORT_LINE_UNMATCHED)) {
        append(text, "\n" INDENT "has an unmatched message that nearly fits");
    }
}

static char *take_text(struct byte_buffer *text)
{
    byte_buffer_append(text, "", 1);
    char *copy = memory_copy_string(text->data);
    byte_buffer_clear(text);
    return copy;
}

static char *describe(const struct rank *rank, enum view view)
{
    struct byte_buffer text = {0};
    if (view == VIEW_STACK)
        append_details(&text, rank->report.from_agent, REPORT_LINE_STACK, rank, view);
    else
        append_state(&text, rank, view);
    return take_text(&text);
}

/* Groups */

static struct rank_group *join_group(struct rank_group **groups, const struct rank *rank, enum view view)
{
    char *description = describe(rank, view);
    struct rank_group *group;
    HASH_FIND_STR(*groups, description, group);
    if (group) {
        free(description);
    } else {
        group = memory_allocate(sizeof *group);
        *group = (struct rank_group){.description = description, .view = view};
        HASH_ADD_KEYPTR(hh, *groups, description, strlen(description), group);
    }
    bool is_full = (group->count & (group->count - 1)) == 0;
    if (is_full)
        group->ranks = memory_resize(group->ranks, group->count ? 2 * group->count : 1, sizeof *group->ranks);
    group->ranks[group->count++] = (uint32_t)rank->id.rank;
    return group;
}

static void free_group(struct rank_group *group)
{
    free(group->description);
    free(group->ranks);
    free(group);
}

struct row {
    const struct rank *rank;
    struct rank_group *candidates[VIEW_STACK]; /* all ranks that look like this one, in each view */
    struct rank_group *variant;                /* those that have chosen the same of the first two views */
};

/* Returns the entries in the order of their first ranks. */
static struct rank_group *group_by_state(struct row *rows, size_t count)
{
    struct rank_group *candidates[VIEW_STACK] = {0};
    for (struct row *row = rows; row < rows + count; row++)
        for (enum view view = VIEW_ABSOLUTE; view < VIEW_STACK; view++)
            row->candidates[view] = join_group(&candidates[view], row->rank, view);

    struct rank_group *variants = NULL;
    for (struct row *row = rows; row < rows + count; row++) {
        bool offsets_fit_more = row->candidates[VIEW_RELATIVE]->count > row->candidates[VIEW_ABSOLUTE]->count;
        row->variant = join_group(&variants, row->rank, offsets_fit_more ? VIEW_RELATIVE : VIEW_ABSOLUTE);
        if (row->variant->count == 1)
            row->candidates[VIEW_SUMMARY]->variant_count++;
    }

    struct rank_group *entries = NULL;
    for (const struct row *row = rows; row < rows + count; row++) {
        const struct rank_group *summary = row->candidates[VIEW_SUMMARY];
        /* A large variant keeps its entry, so that a few odd ranks do not blur it. */
        bool is_minor = row->variant->count * MAX_VARIANTS < summary->count;
        bool is_summed_up = summary->variant_count > MAX_VARIANTS && is_minor;
        join_group(&entries, row->rank, is_summed_up ? VIEW_SUMMARY : row->variant->view);
    }
    for (enum view view = VIEW_ABSOLUTE; view < VIEW_STACK; view++)
        HASH_DESTROY_ALL(candidates[view], free_group);
    HASH_DESTROY_ALL(variants, free_group);
    return entries;
}

/* Lines */

/* Takes over the text, which may have several lines. */
static void add_lines(struct table *table, char *text)
{
    for (char *rest = text; rest;) {
        char *line = strsep(&rest, "\n");
        text_make_printable(line);
        string_list_add(table->lines, line);
    }
    free(text);
}

/* "0-3 of spawned world 1" */
static char *name_ranks(const struct table *table, const struct rank_group *group)
{
    char *ranges = rank_ranges_format(group->ranks, group->count);
    if (!table->world->number)
        return ranges;
    char *name = text_format("%s of spawned world %u", ranges, table->world->number);
    free(ranges);
    return name;
}

static bool has_room_for_entry(struct table *table, size_t rank_count)
{
    if (table->entry_count++ < MAX_ENTRIES)
        return true;
    table->ranks_left_out += rank_count;
    return false;
}

static void add_single_entry(struct table *table, const struct rank *rank)
{
    if (!has_room_for_entry(table, 1))
        return;
    char *description = describe(rank, VIEW_ABSOLUTE);
    add_lines(table, text_format("%s %s", rank_describe(rank).text, description));
    free(description);
}

static void add_example(struct table *table, const struct rank *rank)
{
    struct byte_buffer text = {0};
    append_details(&text, rank->report.from_rank, REPORT_LINE_NEED, rank, VIEW_ABSOLUTE);
    append_details(&text, rank->report.from_rank, REPORT_LINE_UNMATCHED, rank, VIEW_ABSOLUTE);
    char *details = take_text(&text);
    if (details[0])
        add_lines(table, text_format(INDENT "for example, rank %u:%s", (unsigned)rank->id.rank, details));
    free(details);
}

static void add_entry(struct table *table, const struct rank_group *group)
{
    if (group->count < MIN_SHARED_RANKS) {
        for (size_t i = 0; i < group->count; i++)
            add_single_entry(table, &table->world->ranks[group->ranks[i]]);
        return;
    }
    if (!has_room_for_entry(table, group->count))
        return;
    char *ranks = name_ranks(table, group);
    if (group->view == VIEW_RELATIVE)
        add_lines(table, text_format("each rank r of %s (modulo %u) %s", ranks, table->world->size,
                                     group->description));
    else
        add_lines(table, text_format("each of ranks %s %s", ranks, group->description));
    if (group->view == VIEW_SUMMARY)
        add_example(table, &table->world->ranks[group->ranks[0]]);
    free(ranks);
}

static void add_states(struct table *table, struct row *rows, size_t count)
{
    if (table->lists_singly) {
        for (size_t i = 0; i < count; i++)
            add_single_entry(table, rows[i].rank);
        return;
    }
    struct rank_group *entries = group_by_state(rows, count);
    for (const struct rank_group *entry = entries; entry; entry = entry->hh.next)
        add_entry(table, entry);
    HASH_DESTROY_ALL(entries, free_group);
}

static void add_stacks(struct table *table, struct row *rows, size_t count)
{
    struct rank_group *stacks = NULL;
    for (size_t i = 0; i < count; i++)
        if (rank_reports_find_line(rows[i].rank->report.from_agent, REPORT_LINE_STACK))
            join_group(&stacks, rows[i].rank, VIEW_STACK);
    for (const struct rank_group *stack = stacks; stack; stack = stack->hh.next) {
        if (table->stack_count++ >= MAX_STACKS) {
            table->stacks_left_out += stack->count;
            continue;
        }
        char *ranks = name_ranks(table, stack);
        add_lines(table, text_format("stack of rank%s %s:%s", stack->count > 1 ? "s" : "", ranks,
                                     stack->description));
        free(ranks);
    }
    HASH_DESTROY_ALL(stacks, free_group);
}

static bool is_shown(const struct rank *rank, struct rank_table_options options)
{
    return !rank_is_gone(rank) && (!options.includes || options.includes(rank));
}

void rank_table_format(const struct job *job, struct rank_table_options options, struct string_list *lines)
{
    size_t total = 0;
    for (const struct world *world = job->worlds; world; world = world->hh.next)
        for (uint32_t i = 0; i < world->size; i++)
            total += is_shown(&world->ranks[i], options);
    struct table table = {.lines = lines, .lists_singly = total <= options.max_listed_singly};
    for (const struct world *world = job->worlds; world; world = world->hh.next) {
        struct row *rows = memory_zeroed(world->size, sizeof *rows);
        size_t count = 0;
        for (uint32_t i = 0; i < world->size; i++)
            if (is_shown(&world->ranks[i], options))
                rows[count++].rank = &world->ranks[i];
        table.world = world;
        add_states(&table, rows, count);
        if (options.shows_stacks)
            add_stacks(&table, rows, count);
        free(rows);
    }
    if (table.ranks_left_out)
        add_lines(&table, text_format("and %zu more ranks", table.ranks_left_out));
    if (table.stacks_left_out)
        add_lines(&table, text_format("and other stacks in %zu more ranks", table.stacks_left_out));
}

void rank_table_print_with(struct job *job, struct rank_table_options options)
{
    struct string_list lines = {0};
    rank_table_format(job, options, &lines);
    for (size_t i = 0; i < lines.count; i++)
        job_print(job, "%s", lines.items[i]);
    string_list_clear(&lines);
}

void rank_table_print(struct job *job, bool (*includes)(const struct rank *rank))
{
    rank_table_print_with(job, (struct rank_table_options){.includes = includes});
}

void rank_table_log(struct job *job, bool (*includes)(const struct rank *rank), const char *why)
{
    for (const struct world *world = job->worlds; world; world = world->hh.next) {
        for (const struct rank *rank = world->ranks; rank < world->ranks + world->size; rank++) {
            if (rank_is_gone(rank) || !includes(rank))
                continue;
            char *state = describe(rank, VIEW_ABSOLUTE);
            job_log(job,
                    (struct job_event){.kind = JOB_EVENT_STUCK, .rank = rank, .cause = why, .state = state});
            free(state);
        }
    }
}
