#include "core/dynamic/singleton_spawn.h"

#include "base/clock.h"
#include "base/resource_limit.h"
#include "core/dynamic/port.h"
#include "core/engine/library_engine.h"
#include "core/progress/progress.h"
#include "core/runtime/error_detail.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define LOOK_INTERVAL (10 * MILLISECOND)

struct child {
    struct timer timer;
    pid_t pid;
    bool has_exited;
};

static void look(struct timer *timer)
{
    struct child *child = (struct child *)timer;
    child->has_exited = waitpid(child->pid, NULL, WNOHANG) != 0;
    progress_start_timer(library_progress, timer, LOOK_INTERVAL);
}

static int has_exited(void *child)
{
    return ((struct child *)child)->has_exited ? error_detail(MPI_ERR_SPAWN, "the new processes have ended")
                                               : MPI_SUCCESS;
}

/* The plan holds the port, so it goes through standard input and not the command line. */
static int run_mpiexec(const char *words, size_t bytes, pid_t *pid)
{
    static const char anchor;
    char program[PATH_MAX];
    Dl_info library;
    const char *slash = dladdr(&anchor, &library) ? strrchr(library.dli_fname, '/') : NULL;
    snprintf(program, sizeof program, "%.*s/../bin/mpiexec", slash ? (int)(slash - library.dli_fname) : 1,
             slash ? library.dli_fname : ".");
    int plan = memfd_create("plan", MFD_CLOEXEC);
    if (plan < 0 || pwrite(plan, words, bytes, 0) != (ssize_t)bytes) {
        struct limit_text cause = limit_explain(errno, LIMIT_FILE_SIZE, bytes);
        if (plan >= 0)
            close(plan);
        return error_detail(MPI_ERR_SPAWN, "cannot pass the commands to mpiexec: %s", cause.text);
    }
    char option[48];
    snprintf(option, sizeof option, "--plan-on-input=%d", (int)getpid());
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, plan, STDIN_FILENO);
    int error = posix_spawn(pid, program, &actions, NULL, (char *[]){program, option, NULL}, environ);
    posix_spawn_file_actions_destroy(&actions);
    close(plan);
    return error ? error_detail(MPI_ERR_SPAWN, "cannot run %.300s: %s", program,
                                limit_explain(error, LIMIT_TASK, 0).text)
                 : MPI_SUCCESS;
}

struct meeting singleton_spawn(const char *words, size_t bytes, const char *port, const struct group *group)
{
    struct child child = {.timer.expire = look};
    struct meeting meeting = {.error = run_mpiexec(words, bytes, &child.pid)};
    if (meeting.error)
        return meeting;
    look(&child.timer);
    meeting = port_await_client(port, group, has_exited, &child);
    progress_stop_timer(library_progress, &child.timer);
    return meeting;
}
