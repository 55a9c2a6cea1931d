#include "launcher/agent/rank_stdio.h"

#include "base/memory.h"
#include "launcher/agent/output_flow.h"
#include "launcher/agent/rank_input.h"
#include "launcher/agent/scheduled_ranks.h"
#include "launcher/common/libev_helpers.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>
#include <utlist.h>

enum { READ_BYTES = 64 * 1024, MAX_PROMPT_BYTES = 1024 };
/* More than a pipe holds. A descendant of the rank may go on filling it. */
enum { MAX_DRAIN_BYTES = 2 << 20 };
/* How long the start of a line is kept back: on a terminal, and wherever a carriage return redraws it. */
#define PROMPT_SECONDS 0.1
#define REDRAW_SECONDS 0.02

/* The standard output or error of a rank, and of its descendants. */
struct rank_output {
    ev_io reader;
    ev_timer partial_timer;
    struct byte_buffer partial; /* the start of a line */
    bool is_in_long_line;       /* the front end holds others' output back for the rest of it */
    struct process_id rank;
    int number;
    struct rank_output **owner; /* cleared when the stream closes */
    struct rank_output *prev, *next;
};

static struct rank_output *streams;

static void follow_credit_of(struct rank_output *stream)
{
    if (output_flow_has_credit())
        ev_io_start(EV_DEFAULT, &stream->reader);
    else
        ev_io_stop(EV_DEFAULT, &stream->reader);
}

static void follow_credit(void)
{
    struct rank_output *stream;
    DL_FOREACH (streams, stream)
        follow_credit_of(stream);
}

void rank_stdio_start(void)
{
    output_flow_start(follow_credit);
}

void rank_stdio_print_error(struct process_id rank, const char *lines, size_t bytes)
{
    output_flow_send((struct agent_message){.type = AGENT_OUTPUT, .number = STDERR_FILENO, .rank = rank},
                     lines, bytes);
}

static void send_output(const struct rank_output *stream, size_t count)
{
    output_flow_send(
        (struct agent_message){.type = AGENT_OUTPUT, .number = stream->number, .rank = stream->rank},
        stream->partial.data, count);
}

static void forward(struct rank_output *stream, size_t count)
{
    if (!count)
        return;
    send_output(stream, count);
    stream->is_in_long_line =
        stream->partial.data[count - 1] != '\n' && (stream->is_in_long_line || count >= LONG_LINE_BYTES);
    byte_buffer_consume(&stream->partial, count);
    ev_timer_stop(EV_DEFAULT, &stream->partial_timer);
}

static void forward_rest(struct rank_output *stream)
{
    forward(stream, stream->partial.length);
    if (stream->is_in_long_line || agent.setup.stdio.reports_closed_streams)
        send_output(stream, 0);
    stream->is_in_long_line = false;
}

static void close_stream(struct rank_output *stream)
{
    forward_rest(stream);
    scheduled_output_remove(stream->reader.fd);
    io_close(&stream->reader);
    byte_buffer_clear(&stream->partial);
    if (stream->owner)
        *stream->owner = NULL;
    DL_DELETE(streams, stream);
    free(stream);
}

static void on_partial_timeout(UNUSED struct ev_loop *loop, ev_timer *timer, UNUSED int events)
{
    struct rank_output *stream = container_of(timer, struct rank_output, partial_timer);
    /* The rest of the line may be there already, unread for lack of credit or of time. */
    int unread = 0;
    if (ioctl(stream->reader.fd, FIONREAD, &unread) != 0 || unread == 0 ||
        memchr(stream->partial.data, '\r', stream->partial.length))
        forward(stream, stream->partial.length);
}

/* A prompt, a row of dots and a progress bar must be seen before their line ends. A longer line waits for as
 * long as it grows. */
static void schedule_partial(struct rank_output *stream, size_t new_bytes)
{
    const struct byte_buffer *partial = &stream->partial;
    if (new_bytes > partial->length)
        new_bytes = partial->length;
    bool is_scheduled = ev_is_active(&stream->partial_timer);
    if (memchr(partial->data + partial->length - new_bytes, '\r', new_bytes)) {
        if (!is_scheduled)
            timer_arm(&stream->partial_timer, on_partial_timeout, REDRAW_SECONDS);
    } else if (agent.setup.stdio.is_terminal[stream->number]) {
        if (!is_scheduled || partial->length > MAX_PROMPT_BYTES)
            timer_arm(&stream->partial_timer, on_partial_timeout, PROMPT_SECONDS);
    }
}

/* Returns the number of bytes read, 0 if there were none, and -1 if the stream is closed and freed. */
static ssize_t read_some(struct rank_output *stream, size_t limit)
{
    static char bytes[READ_BYTES];
    ssize_t count = scheduled_output_read(stream->reader.fd, bytes, limit);
    if (count < 0 && (errno == EAGAIN || errno == EINTR))
        return 0;
    if (count <= 0) {
        close_stream(stream);
        return -1;
    }
    byte_buffer_append(&stream->partial, bytes, (size_t)count);
    const char *last = memrchr(bytes, '\n', (size_t)count);
    if (last) {
        size_t unfinished = (size_t)(bytes + count - (last + 1));
        forward(stream, stream->partial.length - unfinished);
    } else if (stream->partial.length >= LONG_LINE_BYTES) {
        forward(stream, stream->partial.length);
    }
    if (stream->partial.length)
        schedule_partial(stream, (size_t)count);
    return count;
}

/* What one read brings is sent as one message, also if the credit is nearly used up. */
static size_t read_limit(void)
{
    size_t window = (size_t)agent_output_window(agent.setup.host_count);
    return window < READ_BYTES ? window : READ_BYTES;
}

static void on_readable(UNUSED struct ev_loop *loop, ev_io *reader, UNUSED int events)
{
    read_some(container_of(reader, struct rank_output, reader), read_limit());
}

/* False if the stream is closed and freed. */
static bool drain(struct rank_output *stream)
{
    ssize_t count = 1;
    for (ssize_t total = 0; total < MAX_DRAIN_BYTES && count > 0; total += count)
        count = read_some(stream, read_limit());
    return count >= 0;
}

void rank_stdio_drain(struct local_rank *child)
{
    for (int i = 0; i < 2; i++) {
        struct rank_output *stream = child->streams[i];
        if (!stream || !drain(stream))
            continue;
        forward_rest(stream);
        child->streams[i] = NULL;
        stream->owner = NULL;
    }
}

void rank_stdio_read_all(void)
{
    struct rank_output *stream, *next;
    DL_FOREACH_SAFE (streams, stream, next) {
        while (read_some(stream, READ_BYTES) > 0)
            continue;
    }
}

void rank_stdio_close_all(void)
{
    while (streams) {
        struct rank_output *stream = streams;
        if (drain(stream))
            close_stream(stream);
    }
}

/* This does nothing to a pipe. */
static void set_window_size(int descriptor)
{
    struct window_size size = agent.setup.stdio.window;
    ioctl(descriptor, TIOCSWINSZ, &(struct winsize){.ws_row = size.rows, .ws_col = size.columns});
}

void rank_stdio_resize(const char *payload, size_t bytes)
{
    if (bytes != sizeof agent.setup.stdio.window)
        return;
    memcpy(&agent.setup.stdio.window, payload, sizeof agent.setup.stdio.window);
    struct rank_output *stream;
    DL_FOREACH (streams, stream)
        set_window_size(stream->reader.fd);
}

/* A terminal makes the C library flush each line, as it would without mpiexec. */
static bool open_terminal(int ends[2])
{
    struct termios modes;
    ends[0] = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    if (ends[0] < 0)
        return false;
    ends[1] = unlockpt(ends[0]) == 0 ? open(ptsname(ends[0]), O_RDWR | O_NOCTTY | O_CLOEXEC) : -1;
    if (ends[1] < 0 || tcgetattr(ends[1], &modes) != 0) {
        close(ends[0]);
        return false;
    }
    cfmakeraw(&modes);
    tcsetattr(ends[1], TCSANOW, &modes);
    set_window_size(ends[0]);
    return true;
}

static int open_output(struct local_rank *child, int number)
{
    int ends[2];
    bool has_terminal = agent.setup.stdio.is_terminal[number] && open_terminal(ends);
    if (!has_terminal && pipe2(ends, O_CLOEXEC) != 0)
        return -1;
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    struct rank_output *stream = memory_allocate(sizeof *stream);
    child->streams[number - 1] = stream;
    *stream = (struct rank_output){.rank = child->id, .number = number, .owner = &child->streams[number - 1]};
    DL_APPEND(streams, stream);
    scheduled_output_add(ends[0]);
    io_watch(&stream->reader, on_readable, ends[0], EV_READ);
    follow_credit_of(stream);
    return ends[1];
}

int rank_stdio_open(struct local_rank *child, int descriptors[3])
{
    descriptors[0] = rank_input_open(child);
    descriptors[1] = descriptors[0] < 0 ? -1 : open_output(child, STDOUT_FILENO);
    if (descriptors[1] < 0)
        descriptors[2] = -1;
    else if (agent.setup.stdio.merges_error_into_output)
        descriptors[2] = fcntl(descriptors[1], F_DUPFD_CLOEXEC, 0);
    else
        descriptors[2] = open_output(child, STDERR_FILENO);
    return descriptors[2] < 0 ? errno : 0;
}
