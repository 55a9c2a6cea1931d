#include "core/dynamic/parent_comm.h"

#include "base/clock.h"
#include "base/settings.h"
#include "core/comm/world.h"
#include "core/dynamic/accept_connect.h"
#include "core/pmi/pmi.h"
#include "core/runtime/error_detail.h"
#include "core/runtime/global_lock.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

/* In place of the failure timeout, if that is turned off. */
#define DEFAULT_KILL_TIMEOUT (5 * SECOND)

static uint64_t parent_id; /* not a pointer, since the user may free the communicator */

/* Usually the parent has terminated, by a quit perhaps, and the launcher kills this process without a message
 * as soon as it knows that. If the parent lives on, the failure is this process's own. It sleeps and makes no
 * progress, since it is to take no further part in the job. */
static _Noreturn void give_up(int error)
{
    int64_t timeout = settings.failure_timeout == NEVER ? DEFAULT_KILL_TIMEOUT : settings.failure_timeout;
    pmi_report_no_parent();
    global_lock_suspend();
    struct timespec left = {.tv_sec = timeout / SECOND, .tv_nsec = timeout % SECOND};
    while (nanosleep(&left, &left) != 0 && errno == EINTR)
        continue;
    dprintf(STDERR_FILENO, "exeunt: a spawned process cannot meet its parent: %s\n",
            error_detail_take(error));
    _exit(EXIT_FAILURE);
}

void parent_comm_connect(void)
{
    if (!launch_info->parent_port)
        return;
    struct comm *parent = NULL;
    int error = connect_with_timeout(launch_info->parent_port, NEVER, 0, comm_world, &parent);
    if (error)
        give_up(error);
    comm_set_name(parent, "MPI_COMM_PARENT");
    parent_id = parent->id;
}

int parent_comm_get(struct comm **parent)
{
    *parent = parent_id ? comm_find_unfreed(parent_id) : NULL;
    return MPI_SUCCESS;
}
