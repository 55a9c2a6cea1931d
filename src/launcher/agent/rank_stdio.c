#include "launcher/agent/rank_stdio.h"

#include "base/memory.h"
#include "launcher/common/libev_helpers.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>
#include <utlist.h>

enum { READ_BYTES = 64 * 1024, MAX_LINE_BYTES = 4 << 20, MAX_DRAIN_READS = 32 };
/* On a terminal, an unfinished line that stays so for this long is a prompt. */
#define PROMPT_SECONDS 0.1

static struct rank_output *streams;
static int credit = OUTPUT_WINDOW;
static ev_io input_writer = {.fd = -1};
static struct byte_buffer input;

static void set_reading(bool reading)
{
    struct rank_output *stream;
    DL_FOREACH (streams, stream) {
        if (reading)
            ev_io_start(EV_DEFAULT, &stream->reader);
        else
            ev_io_stop(EV_DEFAULT, &stream->reader);
    }
}

void rank_stdio_add_credit(int bytes)
{
    bool had_credit = credit > 0;
    credit += bytes;
    if (had_credit != (credit > 0))
        set_reading(credit > 0);
}

static void forward(struct rank_output *stream, size_t count)
{
    if (!count)
        return;
    agent_send((struct agent_message){.type = AGENT_OUTPUT, .number = stream->number, .rank = stream->rank},
               stream->partial.data, count);
    byte_buffer_consume(&stream->partial, count);
    if (agent.front_end.is_open)
        rank_stdio_add_credit(-(int)count);
}

static void close_stream(struct rank_output *stream)
{
    forward(stream, stream->partial.length);
    io_close(&stream->reader);
    ev_timer_stop(EV_DEFAULT, &stream->prompt_timer);
    byte_buffer_clear(&stream->partial);
    if (stream->owner)
        *stream->owner = NULL;
    DL_DELETE(streams, stream);
    free(stream);
}

static void on_prompt_timeout(UNUSED struct ev_loop *loop, ev_timer *timer, UNUSED int events)
{
    struct rank_output *stream = container_of(timer, struct rank_output, prompt_timer);
    forward(stream, stream->partial.length);
}

/* Returns the number of bytes read, 0 if there were none, and -1 if the stream is closed and freed. */
static ssize_t read_some(struct rank_output *stream)
{
    static char bytes[READ_BYTES];
    ssize_t count = read(stream->reader.fd, bytes, sizeof bytes);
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
    } else if (stream->partial.length > MAX_LINE_BYTES) {
        forward(stream, stream->partial.length);
    }
    if (stream->partial.length && agent.setup.output_is_terminal)
        timer_arm(&stream->prompt_timer, on_prompt_timeout, PROMPT_SECONDS);
    return count;
}

static void on_readable(UNUSED struct ev_loop *loop, ev_io *reader, UNUSED int events)
{
    read_some(container_of(reader, struct rank_output, reader));
}

/* False if the stream is closed and freed. */
static bool drain(struct rank_output *stream)
{
    ssize_t count = 1;
    for (int reads = 0; reads < MAX_DRAIN_READS && count > 0; reads++)
        count = read_some(stream);
    return count >= 0;
}

void rank_stdio_drain(struct local_rank *child)
{
    for (int i = 0; i < 2; i++) {
        struct rank_output *stream = child->streams[i];
        if (!stream || !drain(stream))
            continue;
        forward(stream, stream->partial.length);
        child->streams[i] = NULL;
        stream->owner = NULL;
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
    return true;
}

static int open_output(struct local_rank *child, int number)
{
    int ends[2];
    bool has_terminal = number == STDOUT_FILENO && agent.setup.output_is_terminal && open_terminal(ends);
    if (!has_terminal && pipe2(ends, O_CLOEXEC) != 0)
        return -1;
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    struct rank_output *stream = memory_allocate(sizeof *stream);
    child->streams[number - 1] = stream;
    *stream = (struct rank_output){.rank = child->id, .number = number, .owner = &child->streams[number - 1]};
    DL_APPEND(streams, stream);
    io_watch(&stream->reader, on_readable, ends[0], EV_READ);
    return ends[1];
}

static void write_input(UNUSED struct ev_loop *loop, UNUSED ev_io *writer, UNUSED int events)
{
    ssize_t count = write(input_writer.fd, input.data, input.length);
    if (count < 0 && errno != EAGAIN) {
        rank_stdio_write_input(NULL, 0);
        return;
    }
    byte_buffer_consume(&input, count < 0 ? 0 : (size_t)count);
    if (input.length)
        return;
    ev_io_stop(EV_DEFAULT, &input_writer);
    agent_send((struct agent_message){.type = AGENT_INPUT_TAKEN}, NULL, 0);
}

void rank_stdio_write_input(const char *bytes, size_t count)
{
    if (input_writer.fd < 0)
        return;
    byte_buffer_append(&input, bytes, count);
    if (count) {
        ev_io_start(EV_DEFAULT, &input_writer);
        return;
    }
    byte_buffer_clear(&input);
    io_close(&input_writer);
    input_writer.fd = -1;
}

static int open_input(bool reads_input)
{
    int ends[2];
    if (!reads_input)
        return open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (agent.setup.inherits_input)
        return fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
    if (pipe2(ends, O_CLOEXEC) != 0)
        return -1;
    fcntl(ends[1], F_SETFL, O_NONBLOCK);
    ev_io_init(&input_writer, write_input, ends[1], EV_WRITE);
    return ends[0];
}

int rank_stdio_open(struct local_rank *child, bool reads_input, int descriptors[3])
{
    descriptors[0] = open_input(reads_input);
    descriptors[1] = descriptors[0] < 0 ? -1 : open_output(child, STDOUT_FILENO);
    descriptors[2] = descriptors[1] < 0 ? -1 : open_output(child, STDERR_FILENO);
    return descriptors[2] < 0 ? errno : 0;
}
