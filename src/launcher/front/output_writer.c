#include "launcher/front/output_writer.h"

#include "base/memory.h"
#include "base/thread.h"
#include "launcher/common/fatal_error.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utlist.h>

/* A job may have a file for each rank. Those beyond this many are opened for each write. */
enum { MAX_OPEN_FILES = 128 };

struct output_chunk {
    struct output_file *file;
    struct byte_buffer bytes;
    struct agent_handle *agent;
    int credit;
    int error; /* of the write */
    struct output_chunk *prev, *next;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_work = PTHREAD_COND_INITIALIZER;
static struct output_chunk *waiting, *written;
static size_t unwritten;
static ev_async wakeup;
static void (*on_failed)(const struct output_file *file, int error), (*on_drained)(void);

static int write_all(int descriptor, const char *bytes, size_t count)
{
    while (count) {
        ssize_t done = write(descriptor, bytes, count);
        if (done < 0 && errno != EAGAIN && errno != EINTR)
            return errno;
        if (done < 0) {
            poll(&(struct pollfd){.fd = descriptor, .events = POLLOUT}, 1, -1);
            continue;
        }
        bytes += done;
        count -= (size_t)done;
    }
    return 0;
}

/* A folder that cannot be made shows when the file is opened. */
static void make_parent_folders(const char *path)
{
    char *copy = memory_copy_string(path);
    for (char *slash = strchr(copy + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(copy, 0777);
        *slash = '/';
    }
    free(copy);
}

static int write_chunk(const struct output_chunk *chunk)
{
    static unsigned open_count;
    struct output_file *file = chunk->file;
    if (file->descriptor >= 0)
        return write_all(file->descriptor, chunk->bytes.data, chunk->bytes.length);
    if (!file->is_created)
        make_parent_folders(file->path);
    int flags = O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOCTTY | (file->is_created ? 0 : O_TRUNC);
    int descriptor = open(file->path, flags, 0666);
    if (descriptor < 0)
        return errno;
    file->is_created = true;
    int error = write_all(descriptor, chunk->bytes.data, chunk->bytes.length);
    if (open_count < MAX_OPEN_FILES) {
        open_count++;
        file->descriptor = descriptor;
    } else if (close(descriptor) != 0 && !error) {
        error = errno;
    }
    return error;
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
        chunk->error = write_chunk(chunk);
        pthread_mutex_lock(&mutex);
        DL_APPEND(written, chunk);
        ev_async_send(EV_DEFAULT, &wakeup);
    }
    return NULL;
}

void output_writer_return_credit(struct agent_handle *agent, int credit)
{
    if (agent && credit)
        front_send(agent, (struct agent_message){.type = AGENT_OUTPUT_CREDIT, .number = credit}, NULL, 0);
}

static void collect_written(UNUSED struct ev_loop *loop, UNUSED ev_async *watcher, UNUSED int events)
{
    pthread_mutex_lock(&mutex);
    struct output_chunk *list = written, *chunk, *next;
    written = NULL;
    pthread_mutex_unlock(&mutex);
    DL_FOREACH_SAFE (list, chunk, next) {
        output_writer_return_credit(chunk->agent, chunk->credit);
        if (chunk->error && chunk->agent)
            on_failed(chunk->file, chunk->error);
        byte_buffer_clear(&chunk->bytes);
        free(chunk);
        unwritten--;
    }
    if (!unwritten && on_drained)
        on_drained();
}

void output_writer_start(void (*failed)(const struct output_file *file, int error))
{
    on_failed = failed;
    ev_async_init(&wakeup, collect_written);
    ev_async_start(EV_DEFAULT, &wakeup);
    int error = thread_start("mpiexec-output", write_chunks, NULL);
    if (error)
        startup_error(EXIT_FAILURE, "cannot start a thread: %s", thread_explain(error).text);
}

void output_writer_queue(struct output_file *file, struct byte_buffer bytes, struct agent_handle *agent,
                         int credit)
{
    struct output_chunk *chunk = memory_allocate(sizeof *chunk);
    *chunk = (struct output_chunk){.file = file, .bytes = bytes, .agent = agent, .credit = credit};
    unwritten++;
    pthread_mutex_lock(&mutex);
    DL_APPEND(waiting, chunk);
    pthread_cond_signal(&has_work);
    pthread_mutex_unlock(&mutex);
}

void output_writer_drain(void (*drained)(void))
{
    on_drained = drained;
    ev_async_send(EV_DEFAULT, &wakeup);
}
