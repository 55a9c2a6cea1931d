#include "launcher/front/console_output.h"

#include "base/memory.h"
#include "base/resource_limit.h"
#include "base/settings.h"
#include "base/thread.h"
#include "launcher/common/fatal_error.h"
#include "launcher/common/text.h"

#include <errno.h>
#include <poll.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>
#include <utlist.h>

struct output_chunk {
    int stream;
    struct agent_handle *agent; /* NULL for a line of mpiexec's own */
    int credit;                 /* to return to the agent: the length without tags */
    int error;                  /* of the write */
    struct byte_buffer bytes;
    struct output_chunk *prev, *next;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_work = PTHREAD_COND_INITIALIZER;
static struct output_chunk *waiting, *written;
static size_t unwritten;
static bool has_lost_output;
static ev_async wakeup;
static void (*on_closed)(void), (*on_drained)(void);
/* Who has left a line unfinished, on each stream; world 0 for nobody. */
static struct process_id unfinished[STDERR_FILENO + 1];
/* Stands for a writer that is no rank. The ids of real worlds are odd. */
enum { NO_RANKS_WORLD = 2 };

static int write_all(int stream, const char *bytes, size_t count)
{
    while (count) {
        ssize_t done = write(stream, bytes, count);
        if (done < 0 && errno != EAGAIN && errno != EINTR)
            return errno;
        if (done < 0) {
            poll(&(struct pollfd){.fd = stream, .events = POLLOUT}, 1, -1);
            continue;
        }
        bytes += done;
        count -= (size_t)done;
    }
    return 0;
}

static void *write_chunks(UNUSED void *argument)
{
    pthread_mutex_lock(&mutex);
    for (;;) {
        while (!waiting)
            pthread_cond_wait(&has_work, &mutex);
        struct output_chunk *chunk = waiting;
        DL_DELETE(waiting, chunk);
        pthread_mutex_unlock(&mutex);
        chunk->error = write_all(chunk->stream, chunk->bytes.data, chunk->bytes.length);
        pthread_mutex_lock(&mutex);
        DL_APPEND(written, chunk);
        ev_async_send(EV_DEFAULT, &wakeup);
    }
    return NULL;
}

static void collect_written(UNUSED struct ev_loop *loop, UNUSED ev_async *watcher, UNUSED int events)
{
    pthread_mutex_lock(&mutex);
    struct output_chunk *list = written, *chunk, *next;
    written = NULL;
    pthread_mutex_unlock(&mutex);
    DL_FOREACH_SAFE (list, chunk, next) {
        if (chunk->agent)
            message_stream_send(&chunk->agent->stream,
                                (struct agent_message){.type = AGENT_OUTPUT_CREDIT, .number = chunk->credit},
                                NULL, 0);
        if (chunk->error == EPIPE && chunk->agent) {
            on_closed();
        } else if (chunk->error && chunk->agent && !has_lost_output) {
            has_lost_output = true;
            console_print("cannot write the job's output: %s",
                          limit_explain(chunk->error, LIMIT_FILE_SIZE, 0).text);
        }
        byte_buffer_clear(&chunk->bytes);
        free(chunk);
        unwritten--;
    }
    if (!unwritten && on_drained)
        on_drained();
}

void console_open(void (*closed)(void))
{
    on_closed = closed;
    ev_async_init(&wakeup, collect_written);
    ev_async_start(EV_DEFAULT, &wakeup);
    int error = thread_start("mpiexec-output", write_chunks, NULL);
    if (error)
        startup_error(EXIT_FAILURE, "cannot start a thread: %s", thread_explain(error).text);
}

/* Appends the text with the rank's tag before each line. */
static void append_tagged(struct byte_buffer *output, const struct rank *rank, const char *text, size_t count,
                          bool continues_line)
{
    char tag[32];
    if (rank->world->number)
        snprintf(tag, sizeof tag, "[%u.%u] ", rank->world->number, (unsigned)rank->id.rank);
    else
        snprintf(tag, sizeof tag, "[%u] ", (unsigned)rank->id.rank);
    while (count) {
        const char *newline = memchr(text, '\n', count);
        size_t length = newline ? (size_t)(newline + 1 - text) : count;
        if (!continues_line)
            byte_buffer_append(output, tag, strlen(tag));
        byte_buffer_append(output, text, length);
        continues_line = false;
        text += length;
        count -= length;
    }
}

void console_forward(struct agent_handle *agent, const struct rank *rank, int stream, const char *bytes,
                     size_t count)
{
    struct process_id writer = rank ? rank->id : (struct process_id){.world = NO_RANKS_WORLD};
    struct output_chunk *chunk = memory_allocate(sizeof *chunk);
    *chunk = (struct output_chunk){.stream = stream, .credit = (int)count, .agent = agent};
    /* Two writers never share a line. */
    bool continues_line = process_id_equal(unfinished[stream], writer);
    if (unfinished[stream].world && !continues_line)
        byte_buffer_append(&chunk->bytes, "\n", 1);
    bool leaves_line_unfinished = count && bytes[count - 1] != '\n';
    unfinished[stream] = leaves_line_unfinished ? writer : (struct process_id){0};
    if (settings.tag_output && rank)
        append_tagged(&chunk->bytes, rank, bytes, count, continues_line);
    else
        byte_buffer_append(&chunk->bytes, bytes, count);
    unwritten++;
    pthread_mutex_lock(&mutex);
    DL_APPEND(waiting, chunk);
    pthread_cond_signal(&has_work);
    pthread_mutex_unlock(&mutex);
}

void console_print(const char *format, ...)
{
    char line[MAX_PRINTED_LINE_BYTES] = "mpiexec: ";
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
    ev_async_send(EV_DEFAULT, &wakeup);
}

bool console_has_lost_output(void)
{
    return has_lost_output;
}
