#include "launcher/front/signal_step.h"

#include "base/slurm_config.h"
#include "launcher/common/signal_reporter.h"
#include "launcher/front/front_state.h"
#include "launcher/front/srun.h"
#include "launcher/policy/policy.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

enum { EXIT_TIMEOUT_MILLISECONDS = 1000 };

static struct signal_reporter reporter;
static int reporter_socket;
static int srun_pidfd = -1;

/* The job needs no step in order to run, so a failure is silent, as in a container that has no srun. */
void signal_step_start(void)
{
    const char *node = getenv("SLURMD_NODENAME");
    bool is_in_batch_script = slurm_is_present() && node && !getenv("SLURM_STEP_ID");
    int ends[2];
    if (!is_in_batch_script || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return;
    srun_pidfd = srun_start(node, SIGNAL_REPORTER_OPTION, (int[]){ends[1], ends[1], -1});
    reporter_socket = ends[0];
    close(ends[1]);
    if (srun_pidfd < 0)
        close(ends[0]);
}

static void on_signal(int signal)
{
    policy_on_step_signal(&front.job, signal, clock_now());
}

void signal_step_watch(void)
{
    reporter.on_signal = on_signal;
    if (srun_pidfd >= 0)
        signal_reporter_watch(&reporter, reporter_socket);
}

void signal_step_stop(void)
{
    if (srun_pidfd < 0)
        return;
    signal_reporter_close(&reporter);
    poll(&(struct pollfd){.fd = srun_pidfd, .events = POLLIN}, 1, EXIT_TIMEOUT_MILLISECONDS);
}
