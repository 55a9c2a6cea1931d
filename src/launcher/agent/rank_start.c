#include "launcher/agent/rank_start.h"

#include "base/inherited_descriptors.h"
#include "base/memory.h"
#include "base/resource_limit.h"
#include "base/settings.h"
#include "base/thread.h"
#include "launcher/agent/abi_translation.h"
#include "launcher/agent/cpu_binding.h"
#include "launcher/agent/embedded_pmix.h"
#include "launcher/agent/link_server.h"
#include "launcher/agent/linked_mpi.h"
#include "launcher/agent/rank_monitor.h"
#include "launcher/agent/rank_stdio.h"
#include "launcher/agent/rank_variables.h"
#include "launcher/agent/scheduled_ranks.h"
#include "launcher/common/process_setup.h"
#include "launcher/common/text.h"
#include "launcher/scheduler/slurm_task.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utlist.h>

enum step { STEP_STREAMS, STEP_FORK, STEP_BIND, STEP_FOLDER, STEP_EXEC };

struct start_failure {
    int status;
    char *text; /* NULL if there is no failure */
};

struct exec_setup {
    const struct app_context *application;
    struct string_list environment;
    char *program;
    int descriptors[3];
    cpu_set_t *processors; /* NULL if it is not bound */
    size_t processors_bytes;
    pid_t parent;
    /* The child writes these too, since it shares this memory until it execs. */
    volatile enum step step;
    volatile int error;
};

static const char *find_variable(const struct string_list *environment, const char *prefix)
{
    for (size_t i = 0; i < environment->count; i++)
        if (text_after(environment->items[i], prefix))
            return text_after(environment->items[i], prefix);
    return "";
}

/* As a shell would, and last of all in the working folder, as other launchers do. */
static char *find_program(const struct app_context *application, const struct string_list *environment)
{
    const char *name = application->command.items[0];
    if (strchr(name, '/'))
        return memory_copy_string(name);
    char *path = text_format("%s:%s:.", application->search_path ? application->search_path : "",
                             find_variable(environment, "PATH="));
    char *found = NULL;
    for (char *rest = path; rest && !found;) {
        const char *entry = strsep(&rest, ":");
        char *candidate = text_format("%s/%s/%s", entry[0] == '/' ? "" : application->folder, entry, name);
        struct stat status;
        bool exists = entry[0] && stat(candidate, &status) == 0 && S_ISREG(status.st_mode);
        /* The last is taken even if it is not executable, so that the user is told of that. */
        bool is_last = !rest;
        if (exists && (is_last || access(candidate, X_OK) == 0))
            found = candidate;
        else
            free(candidate);
    }
    free(path);
    return found ? found : text_format("./%s", name);
}

static void assign_formatted(struct string_list *environment, char *assignment)
{
    string_list_assign(environment, assignment);
    free(assignment);
}

static void describe_child(struct string_list *environment, const struct local_rank *child,
                           unsigned local_rank)
{
    /* So that a program built with another vendor's wrapper for the standard ABI finds this library. */
    const char *own = process_own_path();
    const char *libraries = find_variable(environment, "LD_LIBRARY_PATH=");
    assign_formatted(environment, text_format("LD_LIBRARY_PATH=%s%s%.*s/../lib", libraries,
                                              libraries[0] ? ":" : "", (int)(strrchr(own, '/') - own), own));
    assign_formatted(environment, link_server_variable(child));
    rank_variables_set(environment, child, local_rank);
    embedded_pmix_add_child(child, environment);
}

/* As a shell does. It keeps a path through a symbolic link, but none with dots or a last slash in it. */
static void describe_start(struct exec_setup *exec_setup)
{
    const char *folder = exec_setup->application->folder;
    bool is_plain =
        !strstr(folder, "/.") && !strstr(folder, "//") && folder[0] && folder[strlen(folder) - 1] != '/';
    char *resolved = is_plain ? NULL : realpath(folder, NULL);
    string_list_assign_format(&exec_setup->environment, "PWD=%s", resolved ? resolved : folder);
    string_list_assign_format(&exec_setup->environment, "_=%s", exec_setup->program);
    free(resolved);
}

static _Noreturn void fail_step(struct exec_setup *exec_setup, enum step step)
{
    exec_setup->step = step;
    exec_setup->error = errno;
    _exit(STATUS_NOT_FOUND);
}

/* Slurm may send them to a wrapper too, or to a rank that has yet to call MPI_Init. */
static void ignore_warning_signals(void)
{
    for (int number = 1; number < NSIG; number++)
        if (sigismember(&settings.warn_signals, number) == 1)
            signal(number, SIG_IGN);
}

static _Noreturn void exec_rank(struct exec_setup *exec_setup)
{
    process_setup_child(exec_setup->parent);
    signal(SIGPIPE, SIG_DFL);
    ignore_warning_signals();
    setpgid(0, 0);
    thread_set_short_slices(false);
    for (int i = 0; i < 3; i++)
        dup2(exec_setup->descriptors[i], i);
    /* PMIx leaves its accepted sockets open across exec. */
    inherited_descriptors_close(STDERR_FILENO + 1);
    if (exec_setup->processors &&
        sched_setaffinity(0, exec_setup->processors_bytes, exec_setup->processors) != 0)
        fail_step(exec_setup, STEP_BIND);
    if (chdir(exec_setup->application->folder) != 0)
        fail_step(exec_setup, STEP_FOLDER);
    execvpe(exec_setup->program, exec_setup->application->command.items, exec_setup->environment.items);
    fail_step(exec_setup, STEP_EXEC);
}

static void fork_and_exec(struct local_rank *child, struct exec_setup *exec_setup)
{
    exec_setup->error = rank_stdio_open(child, exec_setup->descriptors);
    if (!exec_setup->error) {
        pid_t pid = vfork(); // NOLINT(*insecureAPI.vfork): the child makes only system calls, and then execs
        if (pid == 0)
            exec_rank(exec_setup); // NOLINT(*Vfork)
        child->pid = pid;
        if (child->pid < 0) {
            exec_setup->step = STEP_FORK;
            exec_setup->error = errno;
        }
    }
    for (int i = 0; i < 3; i++)
        if (exec_setup->descriptors[i] >= 0)
            close(exec_setup->descriptors[i]);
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

static struct start_failure describe_failure(const struct app_context *application, enum step step, int error)
{
    static const char *const actions[] = {[STEP_STREAMS] = "open the standard streams of",
                                          [STEP_FORK] = "start a process for",
                                          [STEP_BIND] = "bind",
                                          [STEP_FOLDER] = "enter the folder",
                                          [STEP_EXEC] = "run"};
    const char *object = step == STEP_FOLDER ? application->folder : application->command.items[0];
    return (struct start_failure){.status = status_of_failure(step, error),
                                  .text = text_format("cannot %s '%s' on %s: %s", actions[step], object,
                                                      agent.setup.name,
                                                      limit_explain(error, LIMIT_TASK, 0).text)};
}

bool rank_start_fail_newest_unlinked(int error)
{
    struct local_rank *child, *newest = NULL;
    DL_FOREACH (agent.children, child)
        if (child->state == LOCAL_RANK_STARTED && !child->is_ordered_to_terminate)
            newest = child;
    if (!newest)
        return false;
    char *text = text_format("cannot accept the connection of a rank on %s: %s", agent.setup.name,
                             limit_explain(error, LIMIT_DESCRIPTOR, 0).text);
    rank_monitor_signal(newest, SIGKILL);
    rank_monitor_report_exit(
        newest, (struct exit_report){.cause = TERMINATION_START_FAILURE, .code = EXIT_FAILURE}, text);
    free(text);
    return true;
}

static struct start_failure start_process(struct local_rank *child, const struct app_context *application,
                                          unsigned local_rank, const struct string_list *environment)
{
    struct exec_setup exec_setup = {.application = application, .parent = getpid()};
    randombytes_buf(child->token, sizeof child->token);
    for (size_t i = 0; i < environment->count; i++)
        string_list_add(&exec_setup.environment, environment->items[i]);
    slurm_task_describe(&exec_setup.environment, (unsigned)child->id.rank, child->world->setup.size,
                        local_rank);
    for (size_t i = 0; i < application->environment.count; i++)
        string_list_assign(&exec_setup.environment, application->environment.items[i]);
    describe_child(&exec_setup.environment, child, local_rank);
    exec_setup.program = find_program(application, &exec_setup.environment);
    describe_start(&exec_setup);
    exec_setup.processors = cpu_binding_mask(child, &exec_setup.processors_bytes);
    cpu_binding_report(child);
    char *refusal = abi_translation_prepare(&exec_setup.environment, exec_setup.program, application->folder);
    if (!refusal) {
        scheduled_ranks_prepare(child, &exec_setup.environment);
        fork_and_exec(child, &exec_setup);
        scheduled_ranks_run(child->pid);
    }
    free(exec_setup.processors);
    free(exec_setup.program);
    string_list_clear(&exec_setup.environment);
    if (refusal)
        return (struct start_failure){.status = EXIT_FAILURE, .text = refusal};
    return exec_setup.error ? describe_failure(application, exec_setup.step, exec_setup.error)
                            : (struct start_failure){0};
}

/* After a failure it only reports the same again, since the world is lost anyway. */
static void start_child(struct local_rank *child, const struct app_context *application, unsigned local_rank,
                        const struct string_list *environment, struct start_failure *failure)
{
    child->world->references++;
    DL_APPEND(agent.children, child);
    if (!failure->text)
        *failure = start_process(child, application, local_rank, environment);
    if (failure->text)
        rank_monitor_report_exit(
            child, (struct exit_report){.cause = TERMINATION_START_FAILURE, .code = failure->status},
            failure->text);
    else
        rank_monitor_begin(child);
}

/* Each rank takes two of the agent's descriptors, for its output. A count that cannot fit is refused before
 * thousands of processes have been started. */
static struct start_failure check_rank_count(const struct local_world *world)
{
    uint32_t count = world->local_size;
    struct rlimit descriptors;
    if (getrlimit(RLIMIT_NOFILE, &descriptors) != 0 || 2 * (rlim_t)count <= descriptors.rlim_cur)
        return (struct start_failure){0};
    return (struct start_failure){.status = EXIT_FAILURE,
                                  .text =
                                      text_format("cannot start %u ranks on %s: %s", count, agent.setup.name,
                                                  limit_explain(EMFILE, LIMIT_DESCRIPTOR, 0).text)};
}

static enum linked_mpi find_library(const struct app_context *application,
                                    const struct string_list *environment)
{
    char *program = find_program(application, environment);
    char *path = text_format("%s/%s", program[0] == '/' ? "" : application->folder, program);
    enum linked_mpi linked = linked_mpi_find(path, environment);
    free(path);
    free(program);
    return linked;
}

/* On every host, the PMIx server takes 2 KB and 10 us for each rank of the whole world. Exeunt's library does
 * not use it. */
static bool needs_pmix(const struct local_world *world, const struct launch_plan *plan,
                       const struct string_list *environment)
{
    enum { LARGEST_WORLD_ALWAYS_SERVED = 16384 };
    if (world->setup.size <= LARGEST_WORLD_ALWAYS_SERVED)
        return true;
    for (size_t i = 0; i < plan->count; i++)
        if (find_library(&plan->applications[i], environment) != LINKED_TO_EXEUNT)
            return true;
    return false;
}

/* Open MPI's ranks would wait for the others in PMIx, and those for them in the link. */
static struct start_failure check_libraries(const struct launch_plan *plan,
                                            const struct string_list *environment)
{
    const char *with_open_mpi = NULL, *with_other = NULL;
    for (size_t i = 0; plan->count > 1 && i < plan->count; i++) {
        const struct app_context *application = &plan->applications[i];
        enum linked_mpi linked = find_library(application, environment);
        if (linked == LINKED_TO_OPEN_MPI)
            with_open_mpi = application->command.items[0];
        else if (linked != LINKED_TO_UNKNOWN)
            with_other = application->command.items[0];
    }
    if (!with_open_mpi || !with_other)
        return (struct start_failure){0};
    return (struct start_failure){
        .status = EXIT_FAILURE,
        .text = text_format("'%s' is linked to Open MPI and '%s' is not, so they cannot be one job; "
                            "build both with one MPI",
                            with_open_mpi, with_other)};
}

void rank_start_world(uint64_t id, struct machine_share share, const char *payload, size_t bytes,
                      const struct string_list *environment)
{
    struct local_world *world = memory_allocate(sizeof *world);
    *world = (struct local_world){.id = id, .references = 1};
    memcpy(&world->setup, payload, sizeof world->setup);
    world->setup.machine_size = share.size;
    world->setup.machine_base = share.base;
    size_t table_bytes = world->setup.size * sizeof *world->hosts;
    size_t head = sizeof world->setup + table_bytes;
    world->hosts = memory_copy(payload + sizeof world->setup, table_bytes);
    for (uint32_t rank = 0; rank < world->setup.size; rank++)
        if (world->hosts[rank] == agent.setup.index)
            world->local_size++;
    LL_PREPEND(agent.worlds, world);
    struct launch_plan plan = {0};
    launch_plan_decode(&plan, payload + head, bytes - head);
    struct start_failure failure = check_rank_count(world);
    if (!failure.text)
        failure = check_libraries(&plan, environment);
    if (!failure.text && needs_pmix(world, &plan, environment))
        embedded_pmix_add_world(world, &plan);
    struct rank_place *places = cpu_binding_choose_places(world, &plan);
    uint32_t rank = 0;
    uint32_t local_rank = 0;
    for (uint32_t appnum = 0; appnum < plan.count; appnum++) {
        for (uint32_t end = rank + plan.applications[appnum].count; rank < end; rank++) {
            if (world->hosts[rank] != agent.setup.index)
                continue;
            struct local_rank child = {
                .id = {id, rank}, .world = world, .appnum = appnum, .place = places[local_rank]};
            start_child(memory_copy(&child, sizeof child), &plan.applications[appnum], local_rank++,
                        environment, &failure);
        }
    }
    free(places);
    free(failure.text);
    launch_plan_clear(&plan);
    rank_monitor_release_world(world);
}

void rank_start_fail_for_version(struct local_rank *child, pid_t pid)
{
    char *text = text_format("rank %d uses the library of another version of Exeunt than this mpiexec; put "
                             "this version's lib folder in LD_LIBRARY_PATH, or use that version's mpiexec",
                             (int)child->id.rank);
    if (pid > 0) /* 0 in another PID namespace */
        kill(pid, SIGKILL);
    rank_monitor_signal(child, SIGKILL);
    rank_monitor_report_exit(
        child, (struct exit_report){.cause = TERMINATION_START_FAILURE, .code = EXIT_FAILURE}, text);
    free(text);
}
