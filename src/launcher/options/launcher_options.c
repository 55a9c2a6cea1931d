#include "launcher/options/launcher_options.h"

#include "base/settings.h"

#include <string.h>

static struct option_use program; /* its value is NULL if there is none */

void launcher_option_kind(struct option_use *use)
{
    if (strcmp(use->value, "manual") == 0 || strcmp(use->value, "persist") == 0 ||
        strcmp(use->value, "ll") == 0)
        option_bad_value(use, setting_find("launcher")->argument);
    option_set_setting("launcher", strcmp(use->value, "slurm") == 0 ? "srun" : use->value, use->name);
}

void launcher_option_program(struct option_use *use)
{
    program = *use;
}

void launcher_options_finish(void)
{
    if (!program.value || strcmp(program.value, settings.launcher) == 0)
        return;
    bool is_like_ssh =
        !settings.launcher[0] || !strcmp(settings.launcher, "ssh") || !strcmp(settings.launcher, "rsh");
    bool is_srun = strcmp(basename(program.value), "srun") == 0;
    if (is_like_ssh && !is_srun)
        option_set_setting("launcher", program.value, program.name);
    else
        option_warn("%s has no effect: it names a program that is used as ssh is; any other is found on PATH",
                    program.name);
}
