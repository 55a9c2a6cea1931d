#include "launcher/front/srun.h"

#include "base/process_handle.h"
#include "launcher/common/agent_protocol.h"
#include "launcher/common/byte_buffer.h"
#include "launcher/common/fatal_error.h"
#include "launcher/common/process_setup.h"
#include "launcher/common/text.h"
#include "launcher/front/srun_signals.h"
#include "launcher/scheduler/slurm_allocation.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static struct byte_buffer pidfds;
static pid_t front_end_pid; /* its forks run its exit handlers too */

/* The list is left out where it can be, since that of a large job is too long for an argument. */
static void add_nodes(struct string_list *words, const struct string_list *nodes, int component)
{
    string_list_add(words, text_format("--nodes=%zu", nodes->count));
    string_list_add(words, text_format("--ntasks=%zu", nodes->count));
    if (component != SLURM_NO_COMPONENT && slurm_allocation_is_heterogeneous())
        string_list_add(words, text_format("--het-group=%d", component));
    if (component != SLURM_NO_COMPONENT && nodes->count == slurm_allocation_count_nodes(component))
        return;
    struct byte_buffer list = {0};
    for (size_t i = 0; i < nodes->count; i++) {
        byte_buffer_append(&list, nodes->items[i], strlen(nodes->items[i]));
        byte_buffer_append(&list, i + 1 < nodes->count ? "," : "", 1);
    }
    string_list_add(words, "--nodelist");
    string_list_add(words, list.data);
}

static _Noreturn void exec_srun(const struct string_list *nodes, const char *option, const int descriptors[3])
{
    static const char *const fixed[] = {"srun",         "--quiet",
                                        "--overlap",    "--whole",
                                        "--mpi=none",   "--cpu-bind=none",
                                        "--export=ALL", "--input=all",
                                        "--no-kill",    "--kill-on-bad-exit=0",
                                        "--wait=0"};
    setsid();
    prctl(PR_SET_PTRACER, front_end_pid); /* for srun_signals_hold under Yama */
    for (int i = 0; i < 3; i++)
        dup2(descriptors[i] >= 0 ? descriptors[i] : open("/dev/null", O_RDWR | O_CLOEXEC), i);
    struct string_list words = {0};
    for (size_t i = 0; i < array_length(fixed); i++)
        string_list_add(&words, fixed[i]);
    int component = slurm_allocation_component_of(nodes->items[0]);
    add_nodes(&words, nodes, component);
    /* A step that asks for no GPUs inherits the job's request, and the agent would get those of one task.
     * Slurm does not count a step's GPUs by the socket, and answers this with all that the job has on a node.
     * The --external-launcher of later releases is meant for this, but its step forgets --no-kill. */
    if (slurm_allocation_ties_gpus_to_tasks(component))
        string_list_add(&words, "--gpus-per-socket=1");
    string_list_add(&words, process_own_path());
    string_list_add(&words, option);
    slurm_allocation_unset_requests();
    /* Despite --no-kill, srun kills the whole step when its connection to one node's slurmstepd breaks. It
     * has no option against that, but spares a step that has this variable. Only --pty reads the value. */
    setenv("SLURM_PTY_PORT", "0", false);
    execvp(words.items[0], words.items);
    startup_error(STATUS_NOT_FOUND, "cannot run srun: %m");
}

/* It stays until it is killed, so that the pid is not reused before mpiexec has a pidfd. */
static _Noreturn void run_parent_of_srun(const struct string_list *nodes, const char *option,
                                         const int descriptors[3], int report)
{
    process_setup_child(front_end_pid);
    pid_t pid = fork();
    if (pid == 0)
        exec_srun(nodes, option, descriptors);
    pid_t pid_or_error = pid > 0 ? pid : -errno;
    if (write(report, &pid_or_error, sizeof pid_or_error) != sizeof pid_or_error)
        _exit(EXIT_FAILURE);
    for (;;)
        pause();
}

static int open_reported_pid(int report, pid_t *pid)
{
    pid_t pid_or_error = 0;
    if (read(report, &pid_or_error, sizeof pid_or_error) != sizeof pid_or_error)
        pid_or_error = -EINTR;
    if (pid_or_error < 0) {
        errno = -pid_or_error;
        return -1;
    }
    *pid = pid_or_error;
    int pidfd = process_handle_open(pid_or_error);
    int error = errno;
    if (pidfd < 0)
        kill(pid_or_error, SIGKILL);
    errno = error;
    return pidfd;
}

/* To cancel a job, Slurm may send SIGTERM to every descendant of the batch script. srun answers that with
 * SIGKILL to its step, whatever its signal mask, and the ranks would have no grace. So it is made an orphan.
 * It still ends with its step, and that ends with mpiexec. */
int srun_start_on_nodes(const struct string_list *nodes, const char *option, const int descriptors[3])
{
    int report[2];
    if (pipe2(report, O_CLOEXEC) != 0)
        return -1;
    front_end_pid = getpid();
    pid_t parent = fork();
    if (parent == 0)
        run_parent_of_srun(nodes, option, descriptors, report[1]);
    close(report[1]);
    pid_t pid = 0;
    int pidfd = parent > 0 ? open_reported_pid(report[0], &pid) : -1;
    int error = errno;
    close(report[0]);
    if (parent > 0) {
        prctl(PR_SET_CHILD_SUBREAPER, 0);
        kill(parent, SIGKILL);
        waitpid(parent, NULL, 0);
        prctl(PR_SET_CHILD_SUBREAPER, 1);
    }
    if (pidfd >= 0)
        byte_buffer_append(&pidfds, &pidfd, sizeof pidfd);
    /* A step of one node is ended by a signal to its srun, when that host is given up. */
    if (pidfd >= 0 && nodes->count > 1)
        srun_signals_add(pid);
    errno = error;
    return pidfd;
}

int srun_start(const char *node, const char *option, const int descriptors[3])
{
    return srun_start_on_nodes(&(struct string_list){.items = &(char *){(char *)node}, .count = 1}, option,
                               descriptors);
}

void srun_kill_all(void)
{
    if (getpid() != front_end_pid)
        return;
    const int *descriptors = (const int *)pidfds.data;
    size_t count = pidfds.length / sizeof *descriptors;
    for (size_t i = 0; i < count; i++)
        process_handle_signal(descriptors[i], SIGKILL);
    int64_t deadline = clock_now() + KILL_TIMEOUT;
    for (size_t i = 0; i < count; i++) {
        int64_t left = deadline - clock_now();
        poll(&(struct pollfd){.fd = descriptors[i], .events = POLLIN}, 1,
             left > 0 ? (int)(left / MILLISECOND) : 0);
        close(descriptors[i]);
    }
    byte_buffer_clear(&pidfds);
}
