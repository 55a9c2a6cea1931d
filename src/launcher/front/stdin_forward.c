#include "launcher/front/stdin_forward.h"

#include "launcher/common/libev_helpers.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

enum { CHUNK_BYTES = 64 * 1024 };
/* Nothing tells a running job that it has been brought to the foreground, so it has to look. */
#define RETRY_SECONDS 0.1

static ev_io reader;
static ev_timer retry_timer;
static struct agent_handle *recipient;
static off_t first_position;

static void resume_reading(UNUSED struct ev_loop *loop, UNUSED ev_timer *timer, UNUSED int events)
{
    ev_io_start(EV_DEFAULT, &reader);
}

/* Returns the number of bytes, 0 at the end of the input, or -1 if there is nothing to take now. */
static ssize_t read_chunk(char *chunk)
{
    pid_t foreground = tcgetpgrp(STDIN_FILENO);
    bool is_terminal = foreground >= 0;
    /* In the background, what is typed is the shell's. */
    if (is_terminal && foreground != getpgrp())
        return -1;
    if (poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, 0) <= 0)
        return -1;
    ssize_t count = read(STDIN_FILENO, chunk, CHUNK_BYTES);
    if (count >= 0)
        return count;
    /* EIO: the job has been put in the background since the check above. */
    bool is_temporary = errno == EAGAIN || errno == EINTR || (errno == EIO && is_terminal);
    return is_temporary ? -1 : 0;
}

static void on_readable(UNUSED struct ev_loop *loop, UNUSED ev_io *watcher, UNUSED int events)
{
    static char chunk[CHUNK_BYTES];
    ev_io_stop(EV_DEFAULT, &reader);
    ssize_t count = read_chunk(chunk);
    if (count < 0)
        timer_arm(&retry_timer, resume_reading, RETRY_SECONDS);
    else
        message_stream_send(&recipient->stream, (struct agent_message){.type = AGENT_INPUT}, chunk,
                            (size_t)count);
}

void stdin_forward_note_position(void)
{
    first_position = lseek(STDIN_FILENO, 0, SEEK_CUR);
}

void stdin_forward_rewind(void)
{
    ev_io_stop(EV_DEFAULT, &reader);
    ev_timer_stop(EV_DEFAULT, &retry_timer);
    if (first_position >= 0)
        lseek(STDIN_FILENO, first_position, SEEK_SET);
}

void stdin_forward_next(struct agent_handle *agent)
{
    recipient = agent;
    io_watch(&reader, on_readable, STDIN_FILENO, EV_READ);
}
