#include "launcher/options/verbose_option.h"

#include "base/settings.h"
#include "launcher/common/fatal_error.h"

#include <stdlib.h>
#include <string.h>

static bool is_verbose;

void verbose_option(UNUSED struct option_use *use)
{
    is_verbose = true;
}

void verbose_option_finish(const struct command_line *options)
{
    if (!is_verbose)
        return;
    startup_print("Exeunt " EXEUNT_VERSION);
    for (const struct setting *setting = setting_table; setting < setting_table + setting_count; setting++)
        if (strcmp(setting_text(setting), setting->default_text) != 0)
            startup_print("setting %s=%s", setting->variable, setting_text(setting));
    for (unsigned i = 0; i < options->hosts.count; i++)
        startup_print("host %s slots=%u", options->hosts.entries[i].name, options->hosts.entries[i].slots);
    unsigned first = 0;
    for (size_t i = 0; i < options->plan.count; i++) {
        const struct app_context *application = &options->plan.applications[i];
        char *command = string_list_join(&application->command, " ");
        startup_print("ranks %u to %u run in %s: %s", first, first + application->count - 1,
                      application->folder, command);
        first += application->count;
        free(command);
    }
}
