#include "launcher/agent/streams.h"

#include "base/memory.h"
#include "launcher/common/system.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>
#include <utlist.h>

enum { READ_BYTES = 64 * 1024, LONGEST_LINE = 4 << 20, MOST_DRAIN_READS = 32 };
/* On a terminal, an unfinished line that stays so for this long is a prompt. */
#define PROMPT_SECONDS 0.1

static struct stream *streams;
static int credit = OUTPUT_WINDOW;
static ev_io input_writer = {.fd = -1};
static struct bytes input;

static void set_reading(bool reading)
{
    struct stream *stream;
    DL_FOREACH (streams, stream)
        (reading ? ev_io_start : ev_io_stop)(EV_DEFAULT, &stream->reader);
}

void streams_add_credit(int bytes)
{
    bool had_credit = credit > 0;
    credit += bytes;
    if (had_credit != (credit > 0))
        set_reading(credit > 0);
}

static void forward(struct stream *stream, size_t count)
{
    if (!count)
        return;
    agent_send((struct wire_message){WIRE_OUTPUT, stream->number, stream->rank, {0}}, stream->partial.data,
               count);
    bytes_consume(&stream->partial, count);
    if (agent.wire.is_open)
        streams_add_credit(-(int)count);
}

static void close_stream(struct stream *stream)
{
    forward(stream, stream->partial.length);
    io_close(&stream->reader);
    ev_timer_stop(EV_DEFAULT, &stream->lull);
    bytes_clear(&stream->partial);
    if (stream->owner)
        *stream->owner = NULL;
    DL_DELETE(streams, stream);
    free(stream);
}

static void on_lull(UNUSED struct ev_loop *loop, ev_timer *timer, UNUSED int events)
{
    struct stream *stream = container_of(timer, struct stream, lull);
    forward(stream, stream->partial.length);
}

/* Returns the number of bytes read, 0 if there were none, and -1 if the stream is closed and freed. */
static ssize_t read_some(struct stream *stream)
{
    static char bytes[READ_BYTES];
    ssize_t count = read(stream->reader.fd, bytes, sizeof bytes);
    if (count < 0 && (errno == EAGAIN || errno == EINTR))
        return 0;
    if (count <= 0) {
        close_stream(stream);
        return -1;
    }
    bytes_append(&stream->partial, bytes, (size_t)count);
    const char *last = memrchr(bytes, '\n', (size_t)count);
    if (last || stream->partial.length > LONGEST_LINE)
        forward(stream, stream->partial.length - (last ? (size_t)(bytes + count - last - 1) : 0));
    if (stream->partial.length && agent.setup.output_is_terminal)
        timer_arm(&stream->lull, on_lull, PROMPT_SECONDS);
    return count;
}

static void on_readable(UNUSED struct ev_loop *loop, ev_io *reader, UNUSED int events)
{
    read_some(container_of(reader, struct stream, reader));
}

static bool drain(struct stream *stream)
{
    ssize_t count = 1;
    for (int reads = 0; reads < MOST_DRAIN_READS && count > 0; reads++)
        count = read_some(stream);
    return count >= 0;
}

void streams_drain(struct child *child)
{
    for (int i = 0; i < 2; i++) {
        struct stream *stream = child->streams[i];
        if (!stream || !drain(stream))
            continue;
        forward(stream, stream->partial.length);
        child->streams[i] = NULL;
        stream->owner = NULL;
    }
}

void streams_close_all(void)
{
    while (streams) {
        struct stream *stream = streams;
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

static int open_output(struct child *child, int number)
{
    int ends[2];
    if (!(number == STDOUT_FILENO && agent.setup.output_is_terminal && open_terminal(ends)) &&
        pipe2(ends, O_CLOEXEC) != 0)
        return -1;
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    struct stream *stream = child->streams[number - 1] = memory_allocate(sizeof *stream);
    *stream = (struct stream){.rank = child->id, .number = number, .owner = &child->streams[number - 1]};
    DL_APPEND(streams, stream);
    io_watch(&stream->reader, on_readable, ends[0], EV_READ);
    return ends[1];
}

static void write_input(UNUSED struct ev_loop *loop, UNUSED ev_io *writer, UNUSED int events)
{
    ssize_t count = write(input_writer.fd, input.data, input.length);
    if (count < 0 && errno != EAGAIN) {
        streams_give_input(NULL, 0);
        return;
    }
    bytes_consume(&input, count < 0 ? 0 : (size_t)count);
    if (input.length)
        return;
    ev_io_stop(EV_DEFAULT, &input_writer);
    agent_send((struct wire_message){.type = WIRE_INPUT_TAKEN}, NULL, 0);
}

void streams_give_input(const char *bytes, size_t count)
{
    if (input_writer.fd < 0)
        return;
    bytes_append(&input, bytes, count);
    if (count) {
        ev_io_start(EV_DEFAULT, &input_writer);
        return;
    }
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

int streams_open(struct child *child, bool reads_input, int descriptors[3])
{
    descriptors[0] = open_input(reads_input);
    descriptors[1] = descriptors[0] < 0 ? -1 : open_output(child, STDOUT_FILENO);
    descriptors[2] = descriptors[1] < 0 ? -1 : open_output(child, STDERR_FILENO);
    return descriptors[2] < 0 ? errno : 0;
}
