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
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utlist.h>

enum step { STEP_STREAMS, STEP_FORK, STEP_BIND, STEP_FOLDER, STEP_EXEC };

struct failure {
    int status;
    char *text; /* NULL if there is no failure */
};

struct recipe {
    const struct application *application;
    struct strings environment;
    char *program;
    int descriptors[3];
    bool is_bound;
    cpu_set_t processors;
    pid_t parent;
    /* The child writes these too, since it shares this memory until it execs. */
    volatile enum step step;
    volatile int error;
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

static _Noreturn void fail_step(struct recipe *recipe, enum step step)
{
    recipe->step = step;
    recipe->error = errno;
    _exit(STATUS_NOT_FOUND);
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
    if (recipe->is_bound && sched_setaffinity(0, sizeof recipe->processors, &recipe->processors) != 0)
        fail_step(recipe, STEP_BIND);
    if (chdir(recipe->application->folder) != 0)
        fail_step(recipe, STEP_FOLDER);
    execvpe(recipe->program, recipe->application->command.items, recipe->environment.items);
    fail_step(recipe, STEP_EXEC);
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
        if (child->pid < 0) {
            recipe->step = STEP_FORK;
            recipe->error = errno;
        }
    }
    for (int i = 0; i < 3; i++)
        if (recipe->descriptors[i] >= 0)
            close(recipe->descriptors[i]);
}

static int status_of_failure(enum step step, int error)
{
    if (step == STEP_FOLDER)
        return STATUS_USAGE;
    bool lacks_resource = error == EMFILE || error == ENFILE || error == ENOMEM || error == EAGAIN;
    if (step != STEP_EXEC || lacks_resource)
        return EXIT_FAILURE;
    return error == ENOENT ? STATUS_NOT_FOUND : STATUS_NOT_EXECUTABLE;
}

static struct failure describe_failure(const struct application *application, enum step step, int error)
{
    static const char *const actions[] = {[STEP_STREAMS] = "open the standard streams of",
                                          [STEP_FORK] = "start a process for",
                                          [STEP_BIND] = "bind",
                                          [STEP_FOLDER] = "enter the folder",
                                          [STEP_EXEC] = "run"};
    const char *object = step == STEP_FOLDER ? application->folder : application->command.items[0];
    return (struct failure){status_of_failure(step, error),
                            text_format("cannot %s '%s' on %s: %s", actions[step], object, agent.setup.name,
                                        limit_explain(error, LIMIT_TASK, 0).text)};
}

bool start_give_up_unlinked(int error)
{
    struct child *child, *newest = NULL;
    DL_FOREACH (agent.children, child)
        if (!child->mpi_pid && !child->is_told)
            newest = child;
    if (!newest)
        return false;
    char *text = text_format("cannot accept the connection of a rank on %s: %s", agent.setup.name,
                             limit_explain(error, LIMIT_DESCRIPTOR, 0).text);
    watch_signal(newest, SIGKILL);
    watch_report(newest, (struct exit_report){.kind = EXIT_UNSTARTED, .code = EXIT_FAILURE}, text);
    free(text);
    return true;
}

static struct failure start_process(struct child *child, const struct application *application,
                                    unsigned local_rank, const struct strings *environment)
{
    struct recipe recipe = {.application = application, .parent = getpid()};
    randombytes_buf(child->token, sizeof child->token);
    for (size_t i = 0; i < environment->count; i++)
        strings_add(&recipe.environment, environment->items[i]);
    for (size_t i = 0; i < application->environment.count; i++)
        strings_assign(&recipe.environment, application->environment.items[i]);
    describe_child(&recipe.environment, child, local_rank);
    recipe.program = find_program(application, &recipe.environment);
    recipe.is_bound = binding_choose(child->world->setup.machine_base + local_rank, &recipe.processors);
    run(child, &recipe);
    free(recipe.program);
    strings_clear(&recipe.environment);
    return recipe.error ? describe_failure(application, recipe.step, recipe.error) : (struct failure){0};
}

/* After a failure it only reports the same again, since the world is lost anyway. */
static void start_child(struct child *child, const struct application *application, unsigned local_rank,
                        const struct strings *environment, struct failure *failure)
{
    child->world->references++;
    DL_APPEND(agent.children, child);
    if (!failure->text)
        *failure = start_process(child, application, local_rank, environment);
    if (failure->text)
        watch_report(child, (struct exit_report){.kind = EXIT_UNSTARTED, .code = failure->status},
                     failure->text);
    else
        watch_begin(child);
}

/* Each rank takes two of the agent's descriptors, for its output. A count that cannot fit is refused before
 * thousands of processes have been started. */
static struct failure check_rank_count(const struct local_world *world)
{
    uint32_t count = 0;
    for (uint32_t rank = 0; rank < world->setup.size; rank++)
        count += world->hosts[rank] == agent.setup.index;
    struct rlimit descriptors;
    if (getrlimit(RLIMIT_NOFILE, &descriptors) != 0 || 2 * (rlim_t)count <= descriptors.rlim_cur)
        return (struct failure){0};
    return (struct failure){EXIT_FAILURE,
                            text_format("cannot start %u ranks on %s: %s", count, agent.setup.name,
                                        limit_explain(EMFILE, LIMIT_DESCRIPTOR, 0).text)};
}

void start_world(uint64_t id, const char *payload, size_t bytes, const struct strings *environment)
{
    struct local_world *world = memory_allocate(sizeof *world);
    *world = (struct local_world){.id = id, .references = 1};
    memcpy(&world->setup, payload, sizeof world->setup);
    size_t table_bytes = world->setup.size * sizeof *world->hosts, head = sizeof world->setup + table_bytes;
    world->hosts = memory_copy(payload + sizeof world->setup, table_bytes);
    LL_PREPEND(agent.worlds, world);
    struct failure failure = check_rank_count(world);
    if (!failure.text)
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
                        environment, &failure);
        }
    }
    free(failure.text);
    plan_clear(&plan);
    watch_release_world(world);
}
