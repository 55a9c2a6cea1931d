#include "launcher/options/command_line.h"

#include "base/settings.h"
#include "base/termination.h"
#include "launcher/common/fatal_error.h"
#include "launcher/options/environment_options.h"
#include "launcher/options/host_options.h"
#include "launcher/options/job_options.h"
#include "launcher/options/launcher_options.h"
#include "launcher/options/mca_options.h"
#include "launcher/options/option_reader.h"
#include "launcher/options/program_options.h"
#include "launcher/options/restart_options.h"
#include "launcher/options/stdio_options.h"
#include "launcher/options/verbose_option.h"

#include <stdlib.h>
#include <string.h>

static bool is_option(const char *word)
{
    return word[0] == '-' && word[1] && strcmp(word, "--") != 0;
}

/* Reads one program and the options before it. Returns the words that follow: none, or a colon and more. A
 * line of a file that has only options gives them to the program on the next. */
static char **read_application(char **words, struct command_line *options)
{
    struct option_use use = {
        .options = options, .application = launch_plan_add(&options->plan), .rest = words};
    while (*use.rest && (*use.rest == option_line_end || is_option(*use.rest))) {
        if (*use.rest == option_line_end)
            use.rest++;
        else
            option_reader_take(&use);
        if (options->parent_pid)
            return use.rest;
    }
    if (*use.rest && strcmp(*use.rest, "--") == 0)
        use.rest++;
    for (; *use.rest && strcmp(*use.rest, ":") != 0; use.rest++)
        string_list_add(&use.application->command, *use.rest);
    if (!use.application->command.count && !options->sweeps && !options->where_pid)
        startup_error(STATUS_USAGE, "no program is given; see mpiexec --help");
    return use.rest;
}

void command_line_parse(int argc, char **argv, struct command_line *options)
{
    char problem[SETTINGS_PROBLEM_BYTES];
    const char *timeout = getenv("MPIEXEC_TIMEOUT");
    if (!settings_load(problem))
        option_fail_if(problem);
    if (timeout && timeout[0] && !getenv("EXEUNT_TIMEOUT"))
        option_set_setting("timeout", timeout, "MPIEXEC_TIMEOUT");
    char **rest = read_application(argc ? argv + 1 : argv, options);
    while (*rest && !options->parent_pid)
        rest = read_application(rest + 1, options);
    /* Its value is in the same word or in the next. */
    if (options->where_pid && argc > (argv[1] && strchr(argv[1], '=') ? 2 : 3))
        startup_error(STATUS_USAGE, "--where asks a running job, and goes with no program or other option");
    if (options->sweeps && options->plan.applications[0].command.count)
        startup_print("--sweep starts no job, so %s is not run",
                      options->plan.applications[0].command.items[0]);
    if (options->sweeps || options->where_pid)
        return;
    launcher_options_finish();
    environment_options_finish(options);
    program_options_finish(options);
    restart_options_finish(options);
    host_options_finish(options);
    mca_options_finish(options);
    stdio_options_finish(options);
    job_options_finish(options);
    option_print_warnings();
    verbose_option_finish(options);
}
