#include "launcher/agent/start.h"

#include "base/memory.h"
#include "launcher/agent/binding.h"
#include "launcher/agent/links.h"
#include "launcher/agent/pmix_host.h"
#include "launcher/agent/streams.h"
#include "launcher/agent/watch.h"
#include "launcher/common/system.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utlist.h>

struct recipe {
    const struct application *application;
    struct strings environment;
    char *program;
    int descriptors[3];
    bool is_bound;
    cpu_set_t processors;
    pid_t parent;
    volatile int error; /* written by the child, which shares this memory until it execs */
    volatile bool lacks_folder;
};

static const char *find_variable(const struct strings *environment, const char *prefix)
{
    for (size_t i = 0; i < environment->count; i++)
        if (text_after(environment->items[i], prefix))
            return text_after(environment->items[i], prefix);
    return "";
}

/* As a shell would, and last of all in the working folder, as other launchers do. */
static char *find_program(const struct application *application, const struct strings *environment)
{
    const char *name = application->command.items[0], *folder = application->folder;
    char *path = text_format("%s:%s:.", application->search_path ? application->search_path : "",
                             find_variable(environment, "PATH="));
    char *found = NULL, *rest = path;
    for (const char *entry; !found && !strchr(name, '/') && (entry = strsep(&rest, ":"));) {
        char *candidate = text_format("%s/%s/%s", entry[0] == '/' ? "" : folder, entry, name);
        struct stat status;
        if (entry[0] && stat(candidate, &status) == 0 && S_ISREG(status.st_mode) &&
            (!rest || access(candidate, X_OK) == 0))
            found = candidate;
        else
            free(candidate);
    }
    free(path);
    return found ? found : text_format("%s%s", strchr(name, '/') ? "" : "./", name);
}

static void assign_formatted(struct strings *environment, char *assignment)
{
    strings_assign(environment, assignment);
    free(assignment);
}

static void describe_child(struct strings *environment, const struct child *child, unsigned local_rank)
{
    /* So that a program built with another vendor's wrapper for the standard ABI finds this library. */
    const char *own = system_own_path(), *libraries = find_variable(environment, "LD_LIBRARY_PATH=");
    assign_formatted(environment, text_format("LD_LIBRARY_PATH=%s%s%.*s/../lib", libraries,
                                              libraries[0] ? ":" : "", (int)(strrchr(own, '/') - own), own));
    assign_formatted(environment, links_variable(child));
    assign_formatted(environment, text_format("EXEUNT_RANK=%u", (unsigned)child->id.rank));
    assign_formatted(environment, text_format("EXEUNT_SIZE=%u", child->world->setup.size));
    assign_formatted(environment, text_format("EXEUNT_LOCAL_RANK=%u", local_rank));
    pmix_host_add_child(child, environment);
}

static _Noreturn void become_rank(struct recipe *recipe)
{
    system_prepare_child(recipe->parent);
    signal(SIGPIPE, SIG_DFL);
    setpgid(0, 0);
    for (int i = 0; i < 3; i++)
        dup2(recipe->descriptors[i], i);
    /* PMIx leaves its accepted sockets open across exec. */
    close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC);
    if (recipe->is_bound)
        sched_setaffinity(0, sizeof recipe->processors, &recipe->processors);
    recipe->lacks_folder = chdir(recipe->application->folder) != 0;
    if (!recipe->lacks_folder)
        execvpe(recipe->program, recipe->application->command.items, recipe->environment.items);
    recipe->error = errno;
    _exit(STATUS_NOT_FOUND);
}

static void run(struct child *child, struct recipe *recipe)
{
    recipe->error =
        streams_open(child, child->world->setup.is_first && child->id.rank == 0, recipe->descriptors);
    if (!recipe->error) {
        pid_t pid = vfork(); // NOLINT(*insecureAPI.vfork): the child makes only system calls, and then execs
        if (pid == 0)
            become_rank(recipe); // NOLINT(*Vfork)
        child->pid = pid;
        if (child->pid < 0)
            recipe->error = errno;
    }
    for (int i = 0; i < 3; i++)
        if (recipe->descriptors[i] >= 0)
            close(recipe->descriptors[i]);
}

static void report_unstarted(struct child *child, const struct recipe *recipe)
{
    const struct application *application = recipe->application;
    char *text = text_format(recipe->lacks_folder ? "cannot enter the folder '%s' on %s: %s"
                                                  : "cannot run '%s' on %s: %s",
                             recipe->lacks_folder ? application->folder : application->command.items[0],
                             agent.setup.name, strerror(recipe->error));
    int status = recipe->lacks_folder      ? STATUS_USAGE
                 : recipe->error == ENOENT ? STATUS_NOT_FOUND
                                           : STATUS_NOT_EXECUTABLE;
    watch_report(child, (struct exit_report){.kind = EXIT_UNSTARTED, .code = status}, text);
    free(text);
}

static void start_child(struct child *child, const struct application *application, unsigned local_rank,
                        const struct strings *environment)
{
    struct recipe recipe = {.application = application, .parent = getpid()};
    randombytes_buf(child->token, sizeof child->token);
    child->world->references++;
    DL_APPEND(agent.children, child);
    for (size_t i = 0; i < environment->count; i++)
        strings_add(&recipe.environment, environment->items[i]);
    for (size_t i = 0; i < application->environment.count; i++)
        strings_assign(&recipe.environment, application->environment.items[i]);
    describe_child(&recipe.environment, child, local_rank);
    recipe.program = find_program(application, &recipe.environment);
    recipe.is_bound = binding_choose(child->world->setup.machine_base + local_rank, &recipe.processors);
    run(child, &recipe);
    if (recipe.error)
        report_unstarted(child, &recipe);
    else
        watch_begin(child);
    free(recipe.program);
    strings_clear(&recipe.environment);
}

void start_world(uint64_t id, const char *payload, size_t bytes, const struct strings *environment)
{
    struct local_world *world = memory_allocate(sizeof *world);
    *world = (struct local_world){.id = id, .references = 1};
    memcpy(&world->setup, payload, sizeof world->setup);
    size_t table_bytes = world->setup.size * sizeof *world->hosts, head = sizeof world->setup + table_bytes;
    world->hosts = memory_copy(payload + sizeof world->setup, table_bytes);
    LL_PREPEND(agent.worlds, world);
    pmix_host_add_world(world);
    struct plan plan = {0};
    plan_decode(&plan, payload + head, bytes - head);
    uint32_t rank = 0, local_rank = 0;
    for (uint32_t appnum = 0; appnum < plan.count; appnum++) {
        for (uint32_t end = rank + plan.applications[appnum].count; rank < end; rank++) {
            if (world->hosts[rank] != agent.setup.index)
                continue;
            struct child child = {.id = {id, rank}, .world = world, .appnum = appnum};
            start_child(memory_copy(&child, sizeof child), &plan.applications[appnum], local_rank++,
                        environment);
        }
    }
    plan_clear(&plan);
    watch_release_world(world);
}
