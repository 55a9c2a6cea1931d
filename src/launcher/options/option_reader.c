#include "launcher/options/option_reader.h"

#include "base/memory.h"
#include "base/name_suggestion.h"
#include "base/settings.h"
#include "base/termination.h"
#include "launcher/common/fatal_error.h"
#include "launcher/options/option_table.h"

#include <assert.h>
#include <getopt.h>
#include <string.h>

/* getopt returns this plus the index of a row, which is beyond its characters. The settings follow the rows
 * of the table. */
enum { FIRST_ROW = 256 };

static struct option *known;
static size_t known_count;

static struct option_row row_at(size_t index)
{
    if (index < option_table_count)
        return option_table[index];
    const struct setting *setting = &setting_table[index - option_table_count];
    return (struct option_row){.names = setting->flag,
                               .handler = option_alias_of_setting,
                               .argument = setting->type == SETTING_SWITCH ? NULL : setting->argument,
                               .detail = setting->flag};
}

static struct option_row row_of(const struct option *option)
{
    return row_at((size_t)(option->val - FIRST_ROW));
}

static void list_known_options(void)
{
    known = memory_zeroed(1, sizeof *known);
    for (size_t i = 0; i < option_table_count + setting_count; i++) {
        struct option_row row = row_at(i);
        int has_value = row.argument ? required_argument : no_argument;
        if (row.handler == option_refuse)
            has_value = optional_argument;
        for (char *rest = memory_copy_string(row.names); rest;) {
            known = memory_resize(known, known_count + 2, sizeof *known);
            known[known_count++] = (struct option){strsep(&rest, "|"), has_value, NULL, FIRST_ROW + (int)i};
        }
    }
    known[known_count] = (struct option){0};
}

static _Noreturn void refuse_unknown(const char *word)
{
    struct suggestion suggestion = {.typed = word + strspn(word, "-")};
    for (const struct option *option = known; option->name; option++)
        if (strlen(option->name) > 2 && row_of(option).handler != option_refuse)
            suggestion_consider(&suggestion, option->name);
    if (suggestion.nearest && strcmp(suggestion.nearest, suggestion.typed) != 0)
        startup_error(STATUS_USAGE, "unknown option %s; did you mean --%s?", word, suggestion.nearest);
    startup_error(STATUS_USAGE, "unknown option %s; see mpiexec --help", word);
}

static void run_handler(struct option_use *use, const struct option *option, const char *value)
{
    struct option_row row = row_of(option);
    use->value = value;
    use->detail = row.detail;
    row.handler(use);
}

void option_reader_take(struct option_use *use)
{
    if (!known)
        list_known_options();
    /* getopt sees one option at a time, since a handler may replace the words that follow. */
    char *next = use->rest[1] == option_line_end ? NULL : use->rest[1];
    char *words[] = {use->rest[0], use->rest[0], next, NULL};
    int index = 0;
    optind = opterr = 0;
    int found = getopt_long_only(next ? 3 : 2, words, "+:", known, &index);
    use->name = use->rest[0];
    if (found == ':')
        startup_error(STATUS_USAGE, "%s needs a value", use->name);
    /* An abbreviation could come to mean another option in a later release. */
    if (found < FIRST_ROW || strcspn(use->name + strspn(use->name, "-"), "=") != strlen(known[index].name))
        refuse_unknown(use->name);
    use->rest += optind - 1;
    run_handler(use, &known[index], optarg);
}

void option_reader_apply(const struct option_use *source, const char *name, const char *value)
{
    const struct option *option = known;
    while (option->name && strcmp(option->name, name) != 0)
        option++;
    assert(option->name);
    struct option_use use = *source;
    run_handler(&use, option, value);
}
