#include "launcher/agent/abi_translation.h"

#include "base/settings.h"
#include "launcher/agent/agent_state.h"
#include "launcher/agent/linked_mpi.h"
#include "launcher/common/process_setup.h"
#include "launcher/common/text.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The ranks of a program start one after the other, so the last answer is kept. */
static enum linked_mpi find_mpi(const struct string_list *environment, const char *program,
                                const char *folder)
{
    static char *last_path;
    static enum linked_mpi last_answer;
    char *path = program[0] == '/' ? text_format("%s", program) : text_format("%s/%s", folder, program);
    if (!last_path || strcmp(path, last_path) != 0)
        last_answer = linked_mpi_find(path, environment);
    free(last_path);
    last_path = path;
    return last_answer;
}

/* Adds an item to a variable that holds a list between colons. */
static void add_item(struct string_list *environment, const char *name, const char *item, bool is_first)
{
    const char *list = string_list_value(environment, name);
    if (!list || !list[0])
        string_list_assign_format(environment, "%s=%s", name, item);
    else
        string_list_assign_format(environment, "%s=%s:%s", name, is_first ? item : list,
                                  is_first ? list : item);
}

/* An RPATH comes before LD_LIBRARY_PATH. But the loader searches for no library whose name it has already
 * loaded. The user's own preloaded libraries stay in front, since they may be profiling libraries. */
static char *preload(struct string_list *environment, const char *libraries)
{
    if (strpbrk(libraries, " :"))
        return text_format(
            "cannot translate MPICH's ABI on %s: LD_PRELOAD cannot name the folder '%s', which has a "
            "space or a colon; move Exeunt, or give --abi off",
            agent.setup.name, libraries);
    for (const char *const *name = mpich_library_names; *name; name++) {
        char *path = text_format("%s/%s", libraries, *name);
        char *problem = NULL;
        if (access(path, R_OK) != 0)
            problem = text_format("cannot translate MPICH's ABI on %s: %s: %m", agent.setup.name, path);
        add_item(environment, "LD_PRELOAD", path, false);
        free(path);
        if (problem)
            return problem;
    }
    return NULL;
}

char *abi_translation_prepare(struct string_list *environment, const char *program, const char *folder)
{
    if (settings.abi == ABI_OFF)
        return NULL;
    enum linked_mpi linked = find_mpi(environment, program, folder);
    if (linked == LINKED_TO_EXEUNT || linked == LINKED_TO_OPEN_MPI)
        return NULL;
    const char *own = process_own_path();
    char *libraries = text_format("%.*s/../lib/exeunt/mpich", (int)(strrchr(own, '/') - own), own);
    /* This alone is harmless to programs of other ABIs, and serves one that a script starts if it has no
     * RPATH. */
    add_item(environment, "LD_LIBRARY_PATH", libraries, true);
    char *problem =
        linked == LINKED_TO_MPICH || settings.abi == ABI_MPICH ? preload(environment, libraries) : NULL;
    free(libraries);
    return problem;
}
