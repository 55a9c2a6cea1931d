#include "launcher/front/where_server.h"

#include "launcher/common/libev_helpers.h"
#include "launcher/front/front_state.h"
#include "launcher/front/where_socket.h"
#include "launcher/policy/policy.h"
#include "launcher/policy/rank_table.h"

#include <errno.h>
#include <unistd.h>
#include <utlist.h>

#define LISTENER_PAUSE_SECONDS 0.5
/* Those that come later wait in the listener's queue, and take no descriptor from the job. */
enum { MAX_CLIENTS = 8 };

struct where_client {
    ev_io writer;
    struct byte_buffer unsent;
    struct where_client *next;
};

static ev_io listener;
static struct where_client *waiting_clients;
static unsigned client_count;

static void write_answer(UNUSED struct ev_loop *loop, ev_io *writer, UNUSED int events)
{
    struct where_client *client = container_of(writer, struct where_client, writer);
    ssize_t sent = send(writer->fd, client->unsent.data, client->unsent.length, MSG_NOSIGNAL);
    if (sent < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    if (sent > 0)
        byte_buffer_consume(&client->unsent, (size_t)sent);
    if (sent > 0 && client->unsent.length)
        return;
    io_close(writer);
    byte_buffer_clear(&client->unsent);
    free(client);
    client_count--;
}

static void answer_clients(struct job *job)
{
    struct string_list lines = {0};
    rank_table_format(job, (struct rank_table_options){.shows_stacks = true}, &lines);
    if (!lines.count)
        string_list_add(&lines, job->world_count ? "no rank is left" : "no rank has been started yet");
    struct where_client *client;
    LL_FOREACH (waiting_clients, client) {
        for (size_t i = 0; i < lines.count; i++) {
            byte_buffer_append(&client->unsent, lines.items[i], strlen(lines.items[i]));
            byte_buffer_append(&client->unsent, "\n", 1);
        }
        byte_buffer_append(&client->unsent, "", 1);
        ev_io_start(EV_DEFAULT, &client->writer);
    }
    waiting_clients = NULL;
    string_list_clear(&lines);
}

static void resume_listening(UNUSED struct ev_loop *loop, UNUSED ev_timer *timer, UNUSED int events)
{
    ev_io_start(EV_DEFAULT, &listener);
}

static void accept_client(UNUSED struct ev_loop *loop, UNUSED ev_io *watcher, UNUSED int events)
{
    static ev_timer pause;
    int descriptor =
        client_count < MAX_CLIENTS ? accept4(listener.fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK) : -1;
    if (descriptor < 0) {
        /* The connection stays in the queue, and would keep the loop spinning. */
        ev_io_stop(EV_DEFAULT, &listener);
        timer_arm(&pause, resume_listening, LISTENER_PAUSE_SECONDS);
        return;
    }
    struct ucred peer;
    socklen_t bytes = sizeof peer;
    if (getsockopt(descriptor, SOL_SOCKET, SO_PEERCRED, &peer, &bytes) != 0 || peer.uid != geteuid()) {
        close(descriptor);
        return;
    }
    struct where_client *client = memory_zeroed(1, sizeof *client);
    ev_io_init(&client->writer, write_answer, descriptor, EV_WRITE);
    client_count++;
    if (!waiting_clients)
        policy_on_where_request(&front.job, answer_clients, clock_now());
    LL_PREPEND(waiting_clients, client);
}

void where_server_open(void)
{
    struct sockaddr_un address;
    socklen_t length = where_socket_address(getpid(), &address);
    int descriptor = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (descriptor < 0)
        return;
    if (bind(descriptor, (struct sockaddr *)&address, length) == 0 && listen(descriptor, SOMAXCONN) == 0)
        io_watch(&listener, accept_client, descriptor, EV_READ);
    else
        close(descriptor);
}
