#include "core/inject/fault_actions.h"

#include "base/fatal.h"
#include "base/thread.h"
#include "core/inject/network_faults.h"
#include "core/inject/payload_flip.h"
#include "core/pmi/launch_info.h"
#include "core/pmi/pmi.h"
#include "core/termination/quit.h"
#include "core/termination/termination.h"
#include "core/termination/warning.h"

#include <stdatomic.h>
#include <unistd.h>

/* Of `slow` and `file-error`, by the index of the fault. */
static _Atomic int64_t active_until[FAULT_LIMIT];

static void *quit(void *fault)
{
    quit_comm(MPI_COMM_WORLD, ((const struct fault *)fault)->number);
    return NULL;
}

/* A quit runs the application's exit handlers, and the service thread must go on meanwhile. */
static void quit_in_new_thread(const struct fault *fault)
{
    int error = thread_start_for_application("exeunt-quit", quit, (void *)fault);
    if (error)
        fatal_exit("cannot start a thread for the fault '%s': %s", fault->text, thread_explain(error).text);
}

void fault_actions_carry_out(struct fault_firing firing)
{
    const struct fault *fault = firing.fault;
    switch (fault->action) {
    case FAULT_KILL:
    case FAULT_SIGNAL:
        if (firing.is_on_service_thread)
            kill(getpid(), fault->number);
        else
            raise(fault->number); /* to this very thread, so that it goes no further */
        break;
    case FAULT_FREEZE:
        raise(SIGSTOP); /* unlike kill, it returns only after the stop */
        pmi_report_thaw(firing.index);
        break;
    case FAULT_EXIT:
        _exit(fault->number);
    case FAULT_ABORT:
        termination_abort(MPI_COMM_WORLD, fault->number);
        break;
    case FAULT_QUIT:
        if (firing.is_on_service_thread)
            quit_in_new_thread(fault);
        else
            quit((void *)fault);
        break;
    case FAULT_WARN:
        warning_set(0);
        break;
    case FAULT_SLOW:
    case FAULT_FILE_ERROR:
        active_until[firing.index] = fault->duration == NEVER ? NEVER : clock_now() + fault->duration;
        break;
    case FAULT_FLIP:
        payload_flip_arm(fault, firing.index, firing.count);
        break;
    case FAULT_DROP:
    case FAULT_DELAY:
    case FAULT_CUT:
    case FAULT_PARTITION:
        network_faults_begin(fault, (struct network_endpoint){launch_info->self, launch_info->host},
                             firing.world);
        break;
    case FAULT_KILL_HOST:
        while (!firing.is_on_service_thread)
            pause(); /* until mpiexec has done it */
        break;
    default: /* mpiexec does it */
        break;
    }
}

void fault_actions_slow_down(const struct fault_list *list)
{
    for (int i = 0; i < list->count; i++) {
        const struct fault *fault = &list->faults[i];
        if (fault->action == FAULT_SLOW && active_until[i] > clock_now())
            nanosleep(&(struct timespec){.tv_sec = fault->amount / SECOND, .tv_nsec = fault->amount % SECOND},
                      NULL);
    }
}

int fault_actions_take_file_error(const struct fault_list *list)
{
    for (int i = 0; i < list->count; i++) {
        const struct fault *fault = &list->faults[i];
        if (fault->action != FAULT_FILE_ERROR)
            continue;
        /* Without for=, it is for one access. */
        int64_t until = fault->duration == NEVER ? atomic_exchange(&active_until[i], 0) : active_until[i];
        if (until > clock_now()) {
            trace_event((struct event){.kind = EVENT_FILE_ERROR, .value = fault->number});
            return fault->number;
        }
    }
    return 0;
}
