/* Ports. A port's name holds its owner's passport, and so the key of its world: it is a secret.
 *
 * A client sends a request, the server a reply, and the client its decision. The client has the last word,
 * because it must be able to give up while the server computes. It decides once: yes on the reply, or no when
 * it gives up. */
#include "core/dynamic/port.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/settings.h"
#include "core/dynamic/dynamic.h"
#include "core/engine/engine.h"
#include "core/engine/library_engine.h"
#include "core/progress/progress.h"
#include "core/progress/wait.h"
#include "core/runtime/error_detail.h"
#include "core/runtime/global_lock.h"

#include <limits.h>
#include <sodium.h>
#include <sys/socket.h>
#include <utlist.h>

#define PREFIX "exeunt1:"
/* The low bits of an occasion. Above them is the port's number, or after the request its nonce. */
enum { REQUEST = 1, REPLY = 3, DECISION = 7, ENCODING = sodium_base64_VARIANT_URLSAFE_NO_PADDING };

struct address {
    struct passport owner;
    uint64_t number;
};

struct port {
    uint64_t number;
    struct port *next;
};

/* A reply or a decision that a thread waits for. */
struct expectation {
    uint64_t occasion;
    struct expectation *next;
};

static struct port *ports;
static struct expectation *expectations;

static struct port *find_port(uint64_t number)
{
    struct port *port;
    LL_SEARCH_SCALAR(ports, port, number, number);
    return port;
}

static uint64_t sequel(uint64_t nonce, unsigned step)
{
    return nonce << 3 | step;
}

static uint64_t draw_nonce(void)
{
    uint64_t nonce;
    nonce = context_draw_nonce(library_engine);
    return nonce;
}

static void turn_away(const struct greeting *request)
{
    greeting_answer(request->sender, sequel(request->head.nonce, REPLY), MPI_ERR_PORT);
}

static bool is_withdrawn_by(const struct greeting *request, const void *decision)
{
    return sequel(request->head.nonce, DECISION) == ((const struct greeting *)decision)->head.occasion;
}

static bool screen(const struct greeting *greeting)
{
    uint64_t occasion = greeting->head.occasion;
    if ((occasion & 3) == REPLY) { /* or a decision */
        struct expectation *expectation;
        LL_SEARCH_SCALAR(expectations, expectation, occasion, occasion);
        if (!expectation)
            greeting_free(greeting_take_if(is_withdrawn_by, greeting));
        return expectation;
    }
    if ((occasion & 3) != REQUEST || find_port(occasion - REQUEST))
        return true;
    turn_away(greeting);
    return false;
}

void port_screen_greetings(void)
{
    greeting_screen = screen;
}

static int decode(const char *name, struct address *address)
{
    size_t length = 0, skip = strlen(PREFIX);
    if (!name)
        return error_detail(MPI_ERR_ARG, "port_name is NULL");
    /* Names come from files and terminals, with their line ends. */
    if (strncmp(name, PREFIX, skip) == 0 &&
        sodium_base642bin((uint8_t *)address, sizeof *address, name + skip, strlen(name + skip), " \r\n",
                          &length, NULL, ENCODING) == 0 &&
        length == sizeof *address && address->owner.contact.fabric.length <= FABRIC_ADDRESS_BYTES)
        return MPI_SUCCESS;
    return error_detail(MPI_ERR_PORT, "port_name is '%.20s...', which MPI_Open_port did not make", name);
}

static int find_own(const char *name, struct port **port)
{
    struct address address;
    int error = decode(name, &address);
    *port = error ? NULL : find_port(address.number);
    return error || *port
               ? error
               : error_detail(MPI_ERR_PORT, "port_name is not a port that is open in this process");
}

int port_open(char *name)
{
    struct address address = {.owner = passport_of(library_engine->self)};
    randombytes_buf(&address.number, sizeof address.number);
    address.number <<= 2;
    ports = memory_copy(&(struct port){address.number, ports}, sizeof *ports);
    strcpy(name, PREFIX); // NOLINT(*insecureAPI*): the room is MPI_MAX_PORT_NAME
    sodium_bin2base64(name + strlen(PREFIX), MPI_MAX_PORT_NAME - strlen(PREFIX), (uint8_t *)&address,
                      sizeof address, ENCODING);
    return MPI_SUCCESS;
}

int port_close(const char *name)
{
    struct port *port;
    int error = find_own(name, &port);
    if (error)
        return error;
    LL_DELETE(ports, port);
    for (struct greeting *greeting; (greeting = greeting_take(port->number | REQUEST, NULL));
         greeting_free(greeting))
        turn_away(greeting);
    free(port);
    progress_flush(library_progress);
    return MPI_SUCCESS;
}

static bool is_gone(struct process *process)
{
    return !process_is_live(process) || engine_has_lost(process);
}

/* NULL once the peer is gone, the time is up, or `comm`, if given, is revoked or has lost a member. */
static struct greeting *await(uint64_t occasion, struct process *peer, int64_t longest, struct comm *comm)
{
    struct greeting *greeting;
    struct timer timeout = {0};
    struct expectation expectation = {occasion, expectations};
    expectations = &expectation;
    if (longest != NEVER)
        progress_start_timer(library_progress, &timeout, longest);
    for (struct waiter waiter = {0}; !(greeting = greeting_take(occasion, peer));
         progress_wait(library_progress, &waiter))
        if (is_gone(peer) || (longest != NEVER && !timeout.is_running) || (comm && comm_check_whole(comm)))
            break;
    progress_stop_timer(library_progress, &timeout);
    if (!greeting) {
        /* After a pause, the timer fires before what came meanwhile is read. */
        progress_poll(library_progress);
        greeting = greeting_take(occasion, peer);
    }
    LL_DELETE(expectations, &expectation);
    return greeting;
}

/* False if the client has given up or is gone. One that dies or freezes after the reply may have told its
 * group of it; it then counts as accepted, and is found like any failed peer. */
static bool serve(struct meeting *meeting, const struct group *group)
{
    const struct greeting *request = meeting->greeting;
    struct process *client = request->sender;
    if (is_gone(client))
        return false;
    meeting->own_nonce = draw_nonce();
    greeting_send(client, sequel(request->head.nonce, REPLY), meeting->own_nonce, group);
    struct greeting *decision =
        await(sequel(request->head.nonce, DECISION), client, settings.failure_timeout, NULL);
    bool accepted = decision ? !decision->head.error : request->head.size > 1 || !is_gone(client);
    greeting_free(decision);
    return accepted;
}

struct meeting port_await_client(const char *name, const struct group *group, int (*hopeless)(void *),
                                 void *state)
{
    struct port *port;
    struct meeting meeting = {.error = find_own(name, &port)};
    uint64_t number = meeting.error ? 0 : port->number;
    for (struct waiter waiter = {0}; !meeting.error; progress_wait(library_progress, &waiter)) {
        while ((meeting.greeting = greeting_take(number | REQUEST, NULL)) && !serve(&meeting, group))
            greeting_free(meeting.greeting);
        if (meeting.greeting)
            break;
        meeting.error =
            !find_port(number) ? error_detail(MPI_ERR_PORT, "the port has been closed") : hopeless(state);
        if (meeting.error)
            break;
    }
    return meeting;
}

static int check_own_group(void *comm)
{
    return comm_check_whole(comm);
}

int port_accept(const char *name, int root, struct comm *comm, struct comm **result)
{
    struct meeting meeting = comm->rank == root ? port_await_client(name, comm->group, check_own_group, comm)
                                                : (struct meeting){0};
    return meeting_conclude(meeting, root, comm, result);
}

static struct meeting call_on(struct process *server, uint64_t number, struct comm *comm, int64_t longest)
{
    struct meeting meeting = {.own_nonce = draw_nonce()};
    greeting_send(server, number | REQUEST, meeting.own_nonce, comm->group);
    meeting.greeting = await(sequel(meeting.own_nonce, REPLY), server, longest, comm);
    if (meeting.greeting && meeting.greeting->head.error) {
        meeting.error = error_detail(MPI_ERR_PORT, "the port is closed");
        return meeting;
    }
    meeting.error = comm_check_whole(comm);
    if (!meeting.error && !meeting.greeting)
        meeting.error =
            is_gone(server)
                ? error_detail(MPI_ERR_PORT, "the process that opened the port is gone")
                : error_detail(MPI_ERR_PORT, "nobody has accepted in time; see --connect-timeout");
    greeting_answer(server, sequel(meeting.own_nonce, DECISION), meeting.error);
    progress_flush(library_progress);
    return meeting;
}

static int check_reachable(const struct process *owner)
{
    return engine_can_reach(library_engine, &owner->contact)
               ? MPI_SUCCESS
               : error_detail(MPI_ERR_PORT, "the port is on another host; start both jobs with --interface");
}

int port_call(const char *name, int64_t longest, int root, struct comm *comm, struct comm **result)
{
    struct address address;
    struct meeting meeting = {.error = comm->rank == root ? decode(name, &address) : MPI_SUCCESS};
    if (comm->rank == root && !meeting.error) {
        struct process *server = passport_admit(&address.owner);
        meeting.error = check_reachable(server);
        if (!meeting.error)
            meeting = call_on(server, address.number, comm, longest);
        process_release(server);
    }
    return meeting_conclude(meeting, root, comm, result);
}

int port_connect(const char *name, struct info *info, int root, struct comm *comm, struct comm **result)
{
    long long seconds = info_find_integer(info, "timeout", 0);
    int64_t longest = seconds <= 0 ? settings.connect_timeout : seconds > INT_MAX ? NEVER : seconds * SECOND;
    return port_call(name, longest, root, comm, result);
}

static int check_joining_peer(void *peer)
{
    /* Asking also connects to the peer, and only through a connection is the end of another job seen. */
    if (engine_is_finalizing(peer) || is_gone(peer))
        return error_detail(MPI_ERR_PORT, "the process at the other end of the socket is gone");
    return MPI_SUCCESS;
}

/* Unlike MPI_Comm_accept it waits for one known client, which may end before it has called. */
static int accept_joining_peer(const char *own_port, const char *peer_port, struct comm *self,
                               struct comm **result)
{
    struct address address;
    int error = decode(peer_port, &address);
    if (error)
        return error;
    struct process *peer = passport_admit(&address.owner);
    struct meeting meeting = {.error = check_reachable(peer)};
    if (!meeting.error)
        meeting = port_await_client(own_port, self->group, check_joining_peer, peer);
    process_release(peer);
    return meeting_conclude(meeting, 0, self, result);
}

int port_join(int descriptor, struct comm **result)
{
    char own[MPI_MAX_PORT_NAME] = "", other[MPI_MAX_PORT_NAME] = "";
    port_open(own);
    struct global_lock_pause pause = global_lock_suspend();
    bool swapped = send(descriptor, own, sizeof own, MSG_NOSIGNAL) == sizeof own &&
                   recv(descriptor, other, sizeof other, MSG_WAITALL) == sizeof other;
    global_lock_resume(pause);
    other[sizeof other - 1] = '\0';
    struct comm *self = object_from_handle(MPI_COMM_SELF, OBJECT_COMM);
    int error =
        !swapped || !self
            ? error_detail(MPI_ERR_ARG, "fd is %d, which is not a socket to a joining process", descriptor)
        : strcmp(own, other) < 0 ? accept_joining_peer(own, other, self, result)
                                 : port_call(other, NEVER, 0, self, result);
    port_close(own);
    return error;
}
