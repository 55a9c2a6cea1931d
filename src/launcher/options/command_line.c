#include "launcher/options/command_line.h"

#include "base/memory.h"
#include "base/name_suggestion.h"
#include "base/settings.h"
#include "base/termination.h"
#include "launcher/common/fatal_error.h"
#include "launcher/common/text.h"
#include "launcher/options/environment_options.h"
#include "launcher/options/host_options.h"
#include "launcher/options/option_table.h"
#include "launcher/options/program_options.h"
#include "launcher/options/restart_options.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>

/* getopt returns this plus the index of a row, which is beyond its characters. The settings follow the rows
 * of the table. */
enum { FIRST_ROW = 256 };

static struct option *known;
static size_t known_count;

static void add_known(const char *name, bool has_value, size_t row)
{
    known = memory_resize(known, known_count + 2, sizeof *known);
    known[known_count++] = (struct option){
        .name = name, .has_arg = has_value ? required_argument : no_argument, .val = FIRST_ROW + (int)row};
    known[known_count] = (struct option){0};
}

static void list_known_options(void)
{
    for (size_t i = 0; i < option_table_count; i++)
        for (char *rest = memory_copy_string(option_table[i].names); rest;)
            add_known(strsep(&rest, "|"), option_table[i].argument != NULL, i);
    for (size_t i = 0; i < setting_count; i++)
        add_known(setting_table[i].flag, setting_table[i].type != SETTING_SWITCH, option_table_count + i);
}

static struct option_row row_of(int found)
{
    size_t index = (size_t)(found - FIRST_ROW);
    if (index < option_table_count)
        return option_table[index];
    return (struct option_row){.handler = option_alias_of_setting,
                               .detail = setting_table[index - option_table_count].flag};
}

static _Noreturn void refuse_unknown(const char *word)
{
    struct suggestion suggestion = {.typed = word + strspn(word, "-")};
    for (size_t i = 0; i < known_count; i++)
        if (strlen(known[i].name) > 2 && row_of(known[i].val).handler != option_refuse)
            suggestion_consider(&suggestion, known[i].name);
    if (suggestion.nearest)
        startup_error(STATUS_USAGE, "unknown option %s; did you mean --%s?", word, suggestion.nearest);
    startup_error(STATUS_USAGE, "unknown option %s; see mpiexec --help", word);
}

/* Reads one program and the options before it. Returns how many words they were, with the first. */
static int read_application(int argc, char **argv, struct command_line *options)
{
    struct app_context *application = launch_plan_add(&options->plan);
    optind = opterr = 0;
    for (int at = 1, index = 0, found; (found = getopt_long_only(argc, argv, "+:", known, &index)) != -1;
         at = optind) {
        const char *name = argv[at] + strspn(argv[at], "-");
        if (found == ':')
            startup_error(STATUS_USAGE, "%s needs a value", argv[at]);
        /* An abbreviation could come to mean another option in a later release. */
        if (found == '?' || strcspn(name, "=") != strlen(known[index].name))
            refuse_unknown(argv[at]);
        struct option_row row = row_of(found);
        struct option_use use = {.name = argv[at],
                                 .value = optarg,
                                 .detail = row.detail,
                                 .options = options,
                                 .application = application,
                                 .rest = argv + optind};
        row.handler(&use);
        if (options->parent_pid)
            return argc;
        optind = (int)(use.rest - argv);
    }
    for (; optind < argc && strcmp(argv[optind], ":") != 0; optind++)
        string_list_add(&application->command, argv[optind]);
    if (!application->command.count && !options->sweeps && !options->where_pid)
        startup_error(STATUS_USAGE, "no program is given; see mpiexec --help");
    return optind;
}

void command_line_parse(int argc, char **argv, struct command_line *options)
{
    char problem[SETTINGS_PROBLEM_BYTES];
    const char *timeout = getenv("MPIEXEC_TIMEOUT");
    if (!settings_load(problem))
        option_fail_if(problem);
    if (timeout && timeout[0] && !getenv("EXEUNT_TIMEOUT"))
        option_set_setting("timeout", timeout, "MPIEXEC_TIMEOUT");
    list_known_options();
    for (int done = 0; done < argc || !options->plan.count;)
        done += read_application(argc - done, argv + done, options);
    /* Its value is in the same word or in the next. */
    if (options->where_pid && argc > (strchr(argv[1], '=') ? 2 : 3))
        startup_error(STATUS_USAGE, "--where asks a running job, and goes with no program or other option");
    if (options->sweeps || options->where_pid)
        return;
    program_options_finish(options);
    restart_options_finish(options);
    host_options_finish(options);
}
