#include "launcher/options/job_options.h"

#include "base/agent_link.h"
#include "base/settings.h"
#include "launcher/common/text.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

void job_option_universe_size(struct option_use *use)
{
    use->options->universe_size = option_count(use, WORLD_SIZE_LIMIT);
}

void job_option_with_ft(struct option_use *use)
{
    bool is_on = strcmp(use->value, "ulfm") == 0 || strcmp(use->value, "mpi") == 0;
    if (!is_on && strcmp(use->value, "no") != 0)
        option_bad_value(use, "ulfm, mpi or no");
    option_set_setting("on-failure", is_on ? "continue" : "abort", use->name);
}

void job_option_plan_on_input(struct option_use *use)
{
    static char words[LINK_PAYLOAD_LIMIT];
    struct launch_plan *plan = &use->options->plan;
    unsigned pid = 0;
    launch_plan_clear(plan);
    if (!text_to_count(use->value, INT_MAX, &pid) ||
        !launch_plan_decode(plan, words, fread(words, 1, sizeof words, stdin)))
        option_fail_if("--plan-on-input is for MPI_Comm_spawn to use");
    use->options->parent_pid = (pid_t)pid;
}

void job_option_sweep(struct option_use *use)
{
    use->options->sweeps = true;
}

void job_option_where(struct option_use *use)
{
    use->options->where_pid = (pid_t)option_count(use, INT_MAX);
}

void job_options_finish(const struct command_line *options)
{
    /* mpiexec decides on these for the whole job, and does not look at one program's variables. */
    static const char *const flags[] = {"on-failure",     "on-deadlock", "timeout",
                                        "launch-timeout", "launcher",    "interface",
                                        "bind-to",        "tag-output",  "events"};
    for (size_t i = 0; i < array_length(flags); i++) {
        const char *variable = setting_find(flags[i])->variable;
        for (size_t program = 0; program < options->plan.count; program++)
            if (string_list_value(&options->plan.applications[program].environment, variable))
                option_warn("%s is set for one program, which mpiexec does not heed; use --%s", variable,
                            flags[i]);
    }
    if (settings.trace_calls && !settings.events[0])
        option_warn("--trace-calls has no effect without --events");
}
