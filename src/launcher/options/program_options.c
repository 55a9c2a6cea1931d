#include "launcher/options/program_options.h"

#include "base/memory.h"
#include "base/termination.h"
#include "launcher/common/fatal_error.h"
#include "launcher/common/text.h"

#include <stdlib.h>
#include <unistd.h>

static char *absolute(const char *folder)
{
    if (folder && folder[0] == '/')
        return text_format("%s", folder);
    char *here = get_current_dir_name();
    if (!here)
        startup_error(STATUS_USAGE, "cannot find the working folder: %m");
    char *path = text_format("%s%s%s", here, folder ? "/" : "", folder ? folder : "");
    free(here);
    return path;
}

void program_option_count(struct option_use *use)
{
    use->application->count = option_count(use, WORLD_SIZE_LIMIT);
}

void program_option_folder(struct option_use *use)
{
    free(use->application->folder);
    use->application->folder = absolute(use->value);
}

void program_option_path(struct option_use *use)
{
    free(use->application->search_path);
    use->application->search_path = memory_copy_string(use->value);
}

void program_options_finish(struct command_line *options)
{
    for (size_t i = 0; i < options->plan.count; i++)
        if (!options->plan.applications[i].folder)
            options->plan.applications[i].folder = absolute(NULL);
}
