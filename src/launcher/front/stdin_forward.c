#include "launcher/front/stdin_forward.h"

#include "base/memory.h"
#include "base/settings.h"
#include "launcher/common/libev_helpers.h"
#include "launcher/options/stdio_options.h"
#include "launcher/policy/restart.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

enum { CHUNK_BYTES = 64 * 1024 };
/* Nothing tells a running job that it has been brought to the foreground, so it has to look. */
#define RETRY_SECONDS 0.1

static ev_io reader;
static ev_timer retry_timer;
static enum recipient_state { NO_RECIPIENT, WANTS_CHUNK, HAS_CHUNK } * states; /* by host */
static uint32_t recipient_count, unanswered_count;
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
    /* The chunk would be lost, and a late answer to it would be taken for one of the next attempt. */
    if (restart_is_under_way(&front.job))
        return;
    ssize_t count = read_chunk(chunk);
    if (count < 0) {
        timer_arm(&retry_timer, resume_reading, RETRY_SECONDS);
        return;
    }
    /* An agent that has no reader drops it. */
    bool is_broadcast = recipient_count > 1;
    struct agent_message message = {.type = AGENT_INPUT};
    if (is_broadcast)
        front_broadcast(message, chunk, (size_t)count);
    for (uint32_t host = 0; host < front.agent_count; host++) {
        if (states[host] == NO_RECIPIENT)
            continue;
        states[host] = count ? HAS_CHUNK : NO_RECIPIENT;
        if (!is_broadcast)
            front_send(&front.agents[host], message, chunk, (size_t)count);
    }
    unanswered_count = recipient_count;
}

void stdin_forward_note_position(void)
{
    first_position = lseek(STDIN_FILENO, 0, SEEK_CUR);
}

void stdin_forward_rewind(void)
{
    ev_io_stop(EV_DEFAULT, &reader);
    ev_timer_stop(EV_DEFAULT, &retry_timer);
    free(states);
    states = NULL;
    if (first_position >= 0)
        lseek(STDIN_FILENO, first_position, SEEK_SET);
}

bool stdin_forward_is_inherited(const struct agent_handle *agent)
{
    /* In a deterministic run the rank keeps its turn while it waits for input, whenever that comes. */
    bool needs_forwarding = isatty(STDIN_FILENO) && !settings.deterministic;
    return !agent->host->is_remote && !agent->is_added && !needs_forwarding &&
           stdio_options.input_rank != INPUT_TO_ALL;
}

void stdin_forward_start(const struct world *world)
{
    free(states);
    states = memory_zeroed(front.agent_count + ADDED_HOST_LIMIT, sizeof *states);
    recipient_count = unanswered_count = 0;
    for (uint32_t rank = 0; rank < world->size; rank++) {
        uint32_t host = world->ranks[rank].host->index;
        bool reads = stdio_options.input_rank == rank || stdio_options.input_rank == INPUT_TO_ALL;
        if (reads && states[host] == NO_RECIPIENT && !stdin_forward_is_inherited(&front.agents[host])) {
            states[host] = WANTS_CHUNK;
            recipient_count++;
        }
    }
    if (recipient_count)
        io_watch(&reader, on_readable, STDIN_FILENO, EV_READ);
}

void stdin_forward_on_answer(const struct agent_handle *agent, bool wants_more)
{
    if (!states || states[agent->index] == NO_RECIPIENT)
        return;
    if (states[agent->index] == HAS_CHUNK)
        unanswered_count--;
    if (!wants_more)
        recipient_count--;
    states[agent->index] = wants_more ? WANTS_CHUNK : NO_RECIPIENT;
    ev_timer_stop(EV_DEFAULT, &retry_timer);
    if (recipient_count && !unanswered_count)
        ev_io_start(EV_DEFAULT, &reader);
    else
        ev_io_stop(EV_DEFAULT, &reader);
}
