#include "launcher/options/environment_options.h"

#include "base/memory.h"
#include "base/settings.h"
#include "base/termination.h"
#include "launcher/common/fatal_error.h"
#include "launcher/common/text.h"

#include <stdlib.h>
#include <string.h>

/* The value is in the same word after an equals sign, or in the next word. */
static char *take_assignment(struct option_use *use)
{
    bool has_value = strchr(use->value, '=');
    if (use->value[0] == '=' || !use->value[0] || (!has_value && !*use->rest))
        startup_error(STATUS_USAGE, "a variable needs a name and a value, not '%s'", use->value);
    return has_value ? memory_copy_string(use->value)
                     : text_format("%s=%s", use->value, option_take_word(use));
}

void environment_option_set_for_job(struct option_use *use)
{
    char problem[SETTINGS_PROBLEM_BYTES];
    putenv(take_assignment(use));
    if (!settings_load(problem))
        option_fail_if(problem);
}

void environment_option_export(struct option_use *use)
{
    /* Every variable is passed on anyway. */
    bool is_bare_name = use->value[0] && !strchr(use->value, '=');
    if (!is_bare_name)
        environment_option_set_for_job(use);
}

void environment_option_set_for_program(struct option_use *use)
{
    char *assignment = take_assignment(use);
    string_list_assign(&use->application->environment, assignment);
    free(assignment);
}
