#include "ft/service/service.h"

#include "base/clock.h"
#include "base/compiler.h"
#include "base/memory.h"
#include "ft/protocol/node.h"
#include "ft/service/event_loop.h"
#include "ft/service/local_watch.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>
#include <utlist.h>

enum { CORE_DUMP_CHECKS_PER_TIMEOUT = 4 };
enum { MOST_DATAGRAMS = 256 }; /* at a time, so that a flood cannot keep the timers from running */

/* What the node has said, waiting to be passed on outside the lock. */
struct notice {
    enum { TELL_ENDED, TELL_ENDING, TELL_REVOKED, TELL_EXPELLED, TELL_FINALIZED, TELL_ACCUSED } kind;
    uint64_t world; /* or the context */
    struct rank_range ranks;
    int code;
    struct termination ending;
    bool everyone;
    struct notice *prev, *next;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct node node;
static struct service_handlers handlers;
static struct notice *notices;
static struct task socket_task, clock_task, notice_task, vigil, core_dump_check;
static struct process_id watched; /* by the vigil; world 0 for nobody */

static void queue(struct notice notice)
{
    struct notice *copy = memory_copy(&notice, sizeof notice);
    DL_APPEND(notices, copy);
}

static void on_send(UNUSED struct node *sender, const struct datagram *datagram)
{
    udp_send(datagram);
}

static void on_ended(UNUSED struct node *sender, uint64_t world, struct rank_range ranks,
                     enum termination_cause cause)
{
    queue((struct notice){TELL_ENDED, .world = world, .ranks = ranks, .code = cause});
}

static void on_ending(UNUSED struct node *sender, const struct termination *ending, bool everyone)
{
    queue((struct notice){TELL_ENDING, .ending = *ending, .everyone = everyone});
}

static void on_revoked(UNUSED struct node *sender, uint64_t context)
{
    queue((struct notice){TELL_REVOKED, .world = context});
}

static void on_expelled(UNUSED struct node *sender, enum termination_cause why)
{
    queue((struct notice){TELL_EXPELLED, .code = why});
}

static void on_finalized(UNUSED struct node *sender)
{
    queue((struct notice){.kind = TELL_FINALIZED});
}

static void on_accuse(UNUSED struct node *sender, struct process_id process)
{
    queue((struct notice){TELL_ACCUSED, .world = process.world, .ranks.first = (uint32_t)process.rank});
}

static int64_t lock(void)
{
    pthread_mutex_lock(&mutex);
    return clock_now();
}

static void unlock(void)
{
    int64_t delayed = udp_send_delayed(clock_now());
    task_schedule(&clock_task, delayed < node.deadline ? delayed : node.deadline);
    if (notices)
        task_schedule(&notice_task, 0);
    pthread_mutex_unlock(&mutex);
}

static void read_socket(void)
{
    struct datagram datagram;
    long length = 0;
    for (int count = 0; count < MOST_DATAGRAMS && length >= 0; count++) {
        length = udp_receive(&datagram);
        if (length > 0)
            node_receive(&node, &datagram, (size_t)length, clock_now());
    }
}

/* Answers that have come count before any silence is judged. */
static void tick(UNUSED struct task *task)
{
    lock();
    read_socket();
    node_tick(&node, clock_now());
    unlock();
}

static bool is_local(struct process_id process)
{
    const struct member *member = udp_member(process);
    return node.setup.rule == PARTITION_MAJORITY && member &&
           local_watch_is_shared(udp_member(node.setup.self), member);
}

/* The next live process of this host, upwards or downwards in rank; world 0 if there is none. */
static struct process_id local_neighbour(bool upwards)
{
    struct process_id process = node.setup.self;
    uint32_t size = node.setup.size;
    for (uint32_t step = 1; node.setup.rule == PARTITION_MAJORITY && step < size; step++) {
        process.rank = (process.rank + (upwards ? 1 : size - 1)) % size;
        if (is_local(process) && node_termination_of(&node, process) == TERMINATION_NONE)
            return process;
    }
    return (struct process_id){0};
}

static void stop_vigil(void)
{
    if (watched.world && vigil.descriptor >= 0) {
        task_unwatch(&vigil);
        close(vigil.descriptor);
    }
    task_schedule(&vigil, NEVER);
    watched.world = 0;
}

static void keep_vigil(void)
{
    if (watched.world && node_termination_of(&node, watched) == TERMINATION_NONE)
        return;
    stop_vigil();
    watched = local_neighbour(true);
    vigil.descriptor = watched.world ? local_watch_open(udp_member(watched)) : -1;
    if (vigil.descriptor < 0 && watched.world && errno == ESRCH)
        task_schedule(&vigil, 0);
    /* The death of a process that cannot be watched is still found, by its silence. */
    if (vigil.descriptor >= 0 && task_watch(&vigil, vigil.descriptor) != 0) {
        close(vigil.descriptor);
        vigil.descriptor = -1;
    }
}

/* A process that ends well has told its watcher why, so its last datagrams are read first. */
static void hear_of_death(UNUSED struct task *task)
{
    lock();
    read_socket();
    struct process_id dead = watched;
    stop_vigil();
    if (dead.world && !node.leaving && !node_may_lack_quorum(&node)) {
        node_report(&node, dead, TERMINATION_VANISHED, true, clock_now());
        keep_vigil();
    }
    unlock();
}

/* A process that dumps core is silent, and the kernel reports its death only when the file is written. */
static void check_for_core_dump(struct task *task)
{
    int64_t now = lock();
    struct process_id process = watched;
    int signal = 0;
    bool is_dumping =
        process.world && !node.leaving && local_watch_is_dumping_core(udp_member(process), &signal);
    task_schedule(task, now + node.setup.timeout / CORE_DUMP_CHECKS_PER_TIMEOUT);
    pthread_mutex_unlock(&mutex);
    if (!is_dumping)
        return;
    handlers.dumping_core(process, signal);
    hear_of_death(&vigil);
}

static void tell_ended(const struct notice *notice)
{
    for (uint32_t rank = notice->ranks.first; rank < notice->ranks.end; rank++) {
        struct process_id process = {notice->world, rank};
        lock();
        int signal;
        if (termination_needs_fence(notice->code) && is_local(process) &&
            !local_watch_is_dumping_core(udp_member(process), &signal))
            local_watch_signal(udp_member(process), SIGKILL);
        keep_vigil();
        pthread_mutex_unlock(&mutex);
        handlers.ended(process, notice->code);
    }
}

static void pass_on_notices(UNUSED struct task *task)
{
    lock();
    struct notice *list = notices, *notice, *next;
    notices = NULL;
    pthread_mutex_unlock(&mutex);
    DL_FOREACH_SAFE (list, notice, next) {
        if (notice->kind == TELL_ENDED)
            tell_ended(notice);
        else if (notice->kind == TELL_ENDING)
            handlers.ending(&notice->ending, notice->everyone);
        else if (notice->kind == TELL_REVOKED)
            handlers.revoked(notice->world);
        else if (notice->kind == TELL_EXPELLED)
            handlers.expelled(notice->code);
        else if (notice->kind == TELL_FINALIZED)
            handlers.finalized();
        else
            handlers.accuse((struct process_id){notice->world, notice->ranks.first});
        free(notice);
    }
}

int service_open(const char *listen_address, uint64_t host, bool is_alone, struct member *self)
{
    int error = event_loop_open();
    if (error)
        return error;
    *self = (struct member){.host = host};
    local_watch_describe(self);
    int descriptor = udp_listen(listen_address, is_alone, &self->address);
    if (descriptor < 0)
        return -descriptor;
    socket_task.run = tick;
    return task_watch(&socket_task, descriptor);
}

int service_start(const struct service_setup *setup)
{
    static const struct node_driver driver = {on_send,     on_ended,     on_ending, on_revoked,
                                              on_expelled, on_finalized, on_accuse};
    handlers = setup->handlers;
    clock_task.run = tick;
    notice_task.run = pass_on_notices;
    vigil.run = hear_of_death;
    int64_t now = lock();
    udp_open(setup->self, &setup->key, setup->members, setup->size);
    node_create(&node,
                &(struct node_setup){setup->self, setup->size, setup->failure_timeout, setup->rule, &driver},
                now);
    keep_vigil();
    core_dump_check.run = check_for_core_dump;
    if (watched.world && setup->failure_timeout != NEVER)
        task_schedule(&core_dump_check, now);
    unlock();
    return event_loop_start_thread();
}

/* A stopped process in the scope has the news in its socket, and ends itself once it runs. */
static void wake_stopped_neighbours(void)
{
    for (struct process_id process = {node.setup.self.world, 0}; process.rank < node.setup.size;
         process.rank++)
        if (is_local(process) &&
            (node.ends_everyone || termination_state(node_termination_of(&node, process)) == PROCESS_LEFT))
            local_watch_signal(udp_member(process), SIGCONT);
}

void service_flush_gossip(bool wait)
{
    int64_t now = lock(), limit = now + GOSSIP_FLUSH_LIMIT;
    struct process_id watcher = local_neighbour(false);
    node_leave(&node, watcher.world ? &watcher : NULL, now);
    /* It serves the socket itself, since the caller may be the service thread. */
    for (read_socket(); wait && !node_gossip_is_flushed(&node) && now < limit; read_socket()) {
        poll(&(struct pollfd){.fd = socket_task.descriptor, .events = POLLIN}, 1, 10);
        node_tick(&node, now = clock_now());
    }
    if (!node_gossip_is_flushed(&node))
        wake_stopped_neighbours();
    unlock();
}

void service_announce(const struct termination *ending, const struct process_id *scope, size_t count)
{
    node_announce(&node, ending, scope, count, lock());
    unlock();
}

void service_revoke(uint64_t context)
{
    node_revoke(&node, context, lock());
    unlock();
}

void service_report(struct process_id process, enum termination_cause cause)
{
    node_report(&node, process, cause, false, lock());
    unlock();
}

void service_report_broken(struct process_id process)
{
    node_report_broken(&node, process, lock());
    unlock();
}

void service_finalize(bool connected)
{
    node_finalize(&node, connected, lock());
    unlock();
}

void service_connect(struct process_id partner, const struct world_key *key, const struct member *member,
                     bool supervised)
{
    int64_t now = lock();
    udp_add_partner(partner, key, member);
    node_connect(&node, partner, supervised, now);
    unlock();
}

int64_t service_history_position(void)
{
    lock();
    int64_t position = node_history_position(&node);
    pthread_mutex_unlock(&mutex);
    return position;
}

void service_skip_history(uint64_t world, int64_t position)
{
    int64_t now = lock();
    node_skip_history(&node, world, position);
    node_tick(&node, now);
    unlock();
}

void service_set_parting(uint64_t world, bool parting)
{
    lock();
    node_set_parting(&node, world, parting);
    unlock();
}

void service_disconnect(struct process_id partner)
{
    node_disconnect(&node, partner, lock());
    udp_remove_partner(partner);
    unlock();
}

void service_set_filter(udp_filter *filter)
{
    lock();
    udp_set_filter(filter);
    pthread_mutex_unlock(&mutex);
}
