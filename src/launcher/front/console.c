#include "launcher/front/console.h"

#include "base/memory.h"
#include "base/settings.h"
#include "base/thread.h"
#include "launcher/common/system.h"

#include <errno.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>
#include <utlist.h>

struct piece {
    int stream, credit, error;
    struct host *host;
    struct bytes bytes;
    struct piece *prev, *next;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_work = PTHREAD_COND_INITIALIZER;
static struct piece *waiting, *written;
static size_t unwritten;
static bool has_lost_output;
static ev_async bell;
static void (*on_closed)(void), (*on_drained)(void);
/* Who has left a line unfinished, on each stream; world 0 for nobody. */
static struct process_id unfinished[3];

static int write_all(int stream, const char *bytes, size_t count)
{
    while (count) {
        ssize_t done = write(stream, bytes, count);
        if (done < 0 && errno != EAGAIN && errno != EINTR)
            return errno;
        if (done < 0)
            poll(&(struct pollfd){.fd = stream, .events = POLLOUT}, 1, -1);
        bytes += done < 0 ? 0 : done;
        count -= done < 0 ? 0 : (size_t)done;
    }
    return 0;
}

static void *write_pieces(UNUSED void *argument)
{
    for (pthread_mutex_lock(&mutex);;) {
        while (!waiting)
            pthread_cond_wait(&has_work, &mutex);
        struct piece *piece = waiting;
        DL_DELETE(waiting, piece);
        pthread_mutex_unlock(&mutex);
        piece->error = write_all(piece->stream, piece->bytes.data, piece->bytes.length);
        pthread_mutex_lock(&mutex);
        DL_APPEND(written, piece);
        ev_async_send(EV_DEFAULT, &bell);
    }
    return NULL;
}

static void collect_written(UNUSED struct ev_loop *loop, UNUSED ev_async *watcher, UNUSED int events)
{
    pthread_mutex_lock(&mutex);
    struct piece *list = written, *piece, *next;
    written = NULL;
    pthread_mutex_unlock(&mutex);
    DL_FOREACH_SAFE (list, piece, next) {
        if (piece->host)
            wire_send(&piece->host->wire, (struct wire_message){.type = WIRE_CREDIT, .number = piece->credit},
                      NULL, 0);
        if (piece->error == EPIPE && piece->host) {
            on_closed();
        } else if (piece->error && piece->host && !has_lost_output) {
            has_lost_output = true;
            console_say("cannot write the job's output: %s",
                        limit_explain(piece->error, LIMIT_FILE_SIZE, 0).text);
        }
        bytes_clear(&piece->bytes);
        free(piece);
        unwritten--;
    }
    if (!unwritten && on_drained)
        on_drained();
}

void console_open(void (*closed)(void))
{
    on_closed = closed;
    ev_async_init(&bell, collect_written);
    ev_async_start(EV_DEFAULT, &bell);
    int error = thread_start("mpiexec-output", write_pieces, NULL);
    if (error)
        system_fail(EXIT_FAILURE, "cannot start a thread: %s", thread_explain(error).text);
}

void console_forward(struct host *host, const struct rank *rank, int stream, const char *bytes, size_t count)
{
    struct process_id writer = rank ? rank->id : (struct process_id){2, 0};
    struct piece *piece = memory_allocate(sizeof *piece);
    *piece = (struct piece){.stream = stream, .credit = (int)count, .host = host};
    bool continues = process_id_equal(unfinished[stream], writer);
    if (unfinished[stream].world && !continues)
        bytes_append(&piece->bytes, "\n", 1);
    unfinished[stream] = count && bytes[count - 1] != '\n' ? writer : (struct process_id){0};
    for (const char *end = bytes + count, *next; bytes < end; bytes = next, continues = false) {
        bool is_tagged = settings.tag_output && rank;
        next = is_tagged ? memchr(bytes, '\n', (size_t)(end - bytes)) : NULL;
        next = next ? next + 1 : end;
        char tag[32];
        if (is_tagged && !continues)
            bytes_append(&piece->bytes, tag,
                         (size_t)(rank->world->number
                                      ? snprintf(tag, sizeof tag, "[%u.%u] ", rank->world->number,
                                                 (unsigned)writer.rank)
                                      : snprintf(tag, sizeof tag, "[%u] ", (unsigned)writer.rank)));
        bytes_append(&piece->bytes, bytes, (size_t)(next - bytes));
    }
    unwritten++;
    pthread_mutex_lock(&mutex);
    DL_APPEND(waiting, piece);
    pthread_cond_signal(&has_work);
    pthread_mutex_unlock(&mutex);
}

void console_say(const char *format, ...)
{
    char line[2048] = "mpiexec: ";
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line + strlen(line), sizeof line - strlen(line) - 1, format, arguments);
    va_end(arguments);
    text_make_printable(line);
    size_t length = strlen(line);
    line[length] = '\n';
    console_forward(NULL, NULL, STDERR_FILENO, line, length + 1);
}

void console_drain(void (*drained)(void))
{
    on_drained = drained;
    ev_async_send(EV_DEFAULT, &bell);
}

bool console_has_lost_output(void)
{
    return has_lost_output;
}

static ev_io reader;
static ev_timer background_timer;

static void look_again(UNUSED struct ev_loop *loop, UNUSED ev_timer *timer, UNUSED int events)
{
    ev_io_start(EV_DEFAULT, &reader);
}

static void read_input(UNUSED struct ev_loop *loop, UNUSED ev_io *watcher, UNUSED int events)
{
    static char bytes[64 * 1024];
    ev_io_stop(EV_DEFAULT, &reader);
    /* In the background, what is typed is the shell's. Nothing tells a running job that it has come forward.
     */
    pid_t foreground = tcgetpgrp(STDIN_FILENO);
    bool is_ours = foreground < 0 || foreground == getpgrp();
    bool is_there = is_ours && poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, 0) > 0;
    ssize_t count = is_there ? read(STDIN_FILENO, bytes, sizeof bytes) : -1;
    if (!is_there || (count < 0 && (errno == EAGAIN || errno == EINTR || (errno == EIO && foreground >= 0))))
        timer_arm(&background_timer, look_again, 0.1);
    else
        wire_send(&((struct host *)reader.data)->wire, (struct wire_message){.type = WIRE_INPUT}, bytes,
                  count < 0 ? 0 : (size_t)count);
}

void console_feed(struct host *host)
{
    io_watch(&reader, read_input, STDIN_FILENO, EV_READ);
    reader.data = host;
}
