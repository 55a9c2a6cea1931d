#include "launcher/options/restart_options.h"

#include "base/settings.h"
#include "base/termination.h"
#include "launcher/common/fatal_error.h"
#include "launcher/common/text.h"

#include <string.h>

enum { DEFAULT_MAX_RESTARTS = 3, RESTART_LIMIT = 1000000 };

static bool has_max_restarts;

/* Unlike other counts these may be 0, so that a script need not leave the option out. */
static unsigned read_count(const struct option_use *use, unsigned limit)
{
    unsigned count = 0;
    bool is_zero = use->value[0] == '0' && !use->value[1 + strspn(use->value + 1, " \t\r\n")];
    if (!is_zero && !text_to_count(use->value, limit, &count))
        option_bad_value(use, text_format("a number from 0 to %u", limit));
    return count;
}

void restart_option_max_restarts(struct option_use *use)
{
    use->options->max_restarts = read_count(use, RESTART_LIMIT);
    has_max_restarts = true;
}

void restart_option_spare_hosts(struct option_use *use)
{
    use->options->spare_host_count = read_count(use, HOST_LIMIT);
}

void restart_options_finish(struct command_line *options)
{
    /* The parent of a spawned job could not connect to a second attempt. */
    if (options->parent_pid && settings.on_failure == ON_FAILURE_RESTART)
        option_set_setting("on-failure", "abort", "--on-failure");
    if (has_max_restarts && settings.on_failure != ON_FAILURE_RESTART)
        startup_error(STATUS_USAGE, "--max-restarts needs --on-failure restart");
    if (options->spare_host_count && settings.on_failure == ON_FAILURE_ABORT)
        startup_error(STATUS_USAGE, "--spare-hosts needs --on-failure restart or continue");
    if (!has_max_restarts)
        options->max_restarts = DEFAULT_MAX_RESTARTS;
}

void restart_options_hold_back_spares(struct command_line *options)
{
    struct host_list *hosts = &options->hosts;
    if (options->spare_host_count >= hosts->count)
        startup_error(STATUS_USAGE,
                      "--spare-hosts %u leaves no host for the ranks, since the job has only %u",
                      options->spare_host_count, hosts->count);
    for (unsigned i = hosts->count - options->spare_host_count; i < hosts->count; i++) {
        hosts->entries[i].spare_slots = hosts->entries[i].slots;
        hosts->entries[i].slots = 0;
    }
}
