#include "launcher/agent/scheduled_ranks.h"

#include "base/deterministic/libc.h"
#include "base/deterministic/notice.h"
#include "base/deterministic/steps.h"
#include "base/deterministic/turn.h"
#include "base/memory.h"
#include "launcher/deterministic/world_ids.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <utlist.h>

enum { READ_BYTES = 64 * 1024, REFILL_MILLISECONDS = 1, MAX_SET_ASIDE_MIB = 512 };

struct output_pipe {
    int descriptor;
    struct byte_buffer set_aside;
    struct output_pipe *prev, *next;
};

static struct output_pipe *pipes;
static struct scheduled_process *starting;
static void (*output_taker)(void);

static bool is_turn_of_own_rank(void)
{
    const struct scheduled_process *holder = turn_holder();
    return holder && holder->is_rank && holder->parent == process_index_of(own_process);
}

static void set_some_aside(struct output_pipe *pipe)
{
    /* The flag is set before the pipe is empty, so the rank sees one or the other. */
    own_process->has_output_set_aside = true;
    ssize_t count = read(pipe->descriptor, byte_buffer_reserve(&pipe->set_aside, READ_BYTES), READ_BYTES);
    pipe->set_aside.length += (size_t)MAX(count, 0);
    if (pipe->set_aside.length > (size_t)MAX_SET_ASIDE_MIB << 20)
        notice_refuse(
            "keep more than %d MiB of output that a rank writes with no MPI call or sleep in between",
            MAX_SET_ASIDE_MIB);
}

static void set_output_aside(void)
{
    struct output_pipe *pipe;
    DL_FOREACH (pipes, pipe) {
        struct pollfd source = {.fd = pipe->descriptor, .events = POLLIN};
        for (int milliseconds = 0;
             is_turn_of_own_rank() && libc.poll(&source, 1, milliseconds) > 0 && source.revents & POLLIN;
             milliseconds = REFILL_MILLISECONDS)
            set_some_aside(pipe);
    }
}

static void on_round(UNUSED struct ev_loop *loop, UNUSED ev_check *watcher, UNUSED int events)
{
    own_process->has_output_set_aside = false;
    output_taker();
}

void scheduled_ranks_start(void (*take_output)(void))
{
    if (!own_process)
        return;
    static ev_check watcher;
    output_taker = take_output;
    ev_check_init(&watcher, on_round);
    ev_set_priority(&watcher, EV_MAXPRI);
    ev_check_start(EV_DEFAULT, &watcher);
    turn_hooks.while_waiting = set_output_aside;
    /* Ranks compare these, and so they must not depend on the machine. */
    agent.host = agent.setup.is_virtual ? agent.setup.index + 1 : 1;
}

void scheduled_ranks_prepare(const struct local_rank *child, struct string_list *environment)
{
    if (!own_process) {
        string_list_unset(environment, SHARED_STATE_VARIABLE); /* a rank of one may have run this mpiexec */
        return;
    }
    starting = shared_state_add_process();
    starting->is_rank = true;
    starting->id = child->id;
    starting->world_serial = world_serial_of_id(child->id.world);
    /* Of one length whatever the id, since the rank's stack begins below its environment. */
    string_list_assign_format(environment, SHARED_STATE_VARIABLE "=%010d:%u", shared_state->id,
                              process_index_of(starting));
}

void scheduled_ranks_run(pid_t pid)
{
    if (!own_process)
        return;
    if (pid > 0)
        turn_let_child_run(starting, pid);
    else
        shared_state_remove_process(starting);
    turn_wake_event_loop(own_process);
}

static struct output_pipe *find_pipe(int descriptor)
{
    struct output_pipe *pipe;
    DL_SEARCH_SCALAR(pipes, pipe, descriptor, descriptor);
    return pipe;
}

void scheduled_output_add(int descriptor)
{
    if (!own_process)
        return;
    struct output_pipe *pipe = memory_zeroed(1, sizeof *pipe);
    pipe->descriptor = descriptor;
    DL_APPEND(pipes, pipe);
}

void scheduled_output_remove(int descriptor)
{
    struct output_pipe *pipe = find_pipe(descriptor);
    if (!pipe)
        return;
    DL_DELETE(pipes, pipe);
    byte_buffer_clear(&pipe->set_aside);
    free(pipe);
}

ssize_t scheduled_output_read(int descriptor, char *bytes, size_t room)
{
    struct output_pipe *pipe = find_pipe(descriptor);
    if (!pipe)
        return read(descriptor, bytes, room);
    /* Where a read ends must not depend on how much was set aside. */
    size_t count = MIN(room, pipe->set_aside.length);
    if (count)
        memcpy(bytes, pipe->set_aside.data, count);
    byte_buffer_consume(&pipe->set_aside, count);
    ssize_t rest = count < room ? read(descriptor, bytes + count, room - count) : 0;
    if (!count && rest <= 0)
        return rest;
    count += (size_t)MAX(rest, 0);
    steps_note_output(bytes, count);
    return (ssize_t)count;
}
