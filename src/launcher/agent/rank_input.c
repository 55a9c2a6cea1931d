#include "launcher/agent/rank_input.h"

#include "base/memory.h"
#include "launcher/common/libev_helpers.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>
#include <utlist.h>

/* How far one rank may read ahead of another. They may take turns, or some may never read. */
enum { MAX_LEAD_BYTES = 64 << 20 };

struct input_pipe {
    ev_io writer;
    size_t written; /* of `input` */
    struct input_pipe *prev, *next;
};

static struct input_pipe *pipes;
static struct byte_buffer input; /* what some pipe has yet to get */
static bool has_ended, owes_answer;

static void close_pipe(struct input_pipe *pipe)
{
    io_close(&pipe->writer);
    DL_DELETE(pipes, pipe);
    free(pipe);
}

/* Drops what all pipes have got, closes those that are done, and asks for more if there is room. */
static void advance(void)
{
    struct input_pipe *pipe, *next;
    size_t least_written = input.length;
    DL_FOREACH_SAFE (pipes, pipe, next) {
        if (pipe->written < least_written)
            least_written = pipe->written;
        if (has_ended && pipe->written == input.length)
            close_pipe(pipe);
    }
    byte_buffer_consume(&input, least_written);
    DL_FOREACH (pipes, pipe)
        pipe->written -= least_written;
    size_t lead = agent.setup.stdio.input_rank == INPUT_TO_ALL ? MAX_LEAD_BYTES : 0;
    if (owes_answer && input.length <= lead) {
        owes_answer = false;
        agent_send((struct agent_message){.type = AGENT_INPUT_TAKEN, .number = pipes != NULL}, NULL, 0);
    }
}

static void on_writable(UNUSED struct ev_loop *loop, ev_io *writer, UNUSED int events)
{
    struct input_pipe *pipe = container_of(writer, struct input_pipe, writer);
    ssize_t count = write(writer->fd, input.data + pipe->written, input.length - pipe->written);
    if (count >= 0)
        pipe->written += (size_t)count;
    if (count < 0 && errno != EAGAIN)
        close_pipe(pipe);
    else if (pipe->written == input.length)
        ev_io_stop(EV_DEFAULT, writer);
    advance();
}

void rank_input_write(const char *bytes, size_t count)
{
    byte_buffer_append(&input, bytes, count);
    has_ended = count == 0;
    owes_answer = count > 0;
    for (struct input_pipe *pipe = pipes; pipe && count; pipe = pipe->next)
        ev_io_start(EV_DEFAULT, &pipe->writer);
    advance();
}

void rank_input_close_all(void)
{
    while (pipes)
        close_pipe(pipes);
    byte_buffer_clear(&input);
    has_ended = owes_answer = false;
}

int rank_input_open(const struct local_rank *child)
{
    uint32_t reader = agent.setup.stdio.input_rank;
    if (!child->world->setup.is_first || (reader != INPUT_TO_ALL && reader != child->id.rank))
        return open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (agent.setup.stdio.inherits_input)
        return fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return -1;
    fcntl(ends[1], F_SETFL, O_NONBLOCK);
    struct input_pipe *pipe = memory_zeroed(1, sizeof *pipe);
    ev_io_init(&pipe->writer, on_writable, ends[1], EV_WRITE);
    DL_APPEND(pipes, pipe);
    return ends[0];
}
