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

enum { CORE_DUMP_CHECKS_PER_TIMEOUT = 4, FLUSH_POLL_MS = 10 };
enum { MAX_DATAGRAMS = 256 }; /* at a time, so that a flood cannot keep the timers from running */

/* An event of the node, queued for its handler, which runs outside the lock. */
struct service_event {
    enum {
        NODE_TERMINATED,
        NODE_MUST_TERMINATE,
        NODE_REVOKED,
        NODE_EXPELLED,
        NODE_FINALIZED,
        NODE_CLAIM_WON,
        NODE_POLLING,
        NODE_ACCUSED
    } kind;
    uint64_t world; /* or the context */
    struct rank_range ranks;
    enum termination_cause cause;
    struct termination termination;
    bool everyone;
    enum polling_step step;
    struct service_event *prev, *next;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct node node;
static struct service_handlers handlers;
static struct rank_span (*host_of)(uint32_t rank, uint64_t *host);
static struct member own_member;
static struct service_event *events;
static int64_t last_tick; /* or the time of service_open */
static struct task socket_task, clock_task, event_task, watch_task, core_dump_check;
static struct process_id watched; /* the process of this host whose exit is watched; world 0 for none */

static void queue(struct service_event event)
{
    struct service_event *copy = memory_copy(&event, sizeof event);
    DL_APPEND(events, copy);
}

static void on_send(UNUSED struct node *sender, const struct datagram *datagram)
{
    udp_send(datagram);
}

static void on_terminated(UNUSED struct node *sender, uint64_t world, struct rank_range ranks,
                          enum termination_cause cause)
{
    queue((struct service_event){NODE_TERMINATED, .world = world, .ranks = ranks, .cause = cause});
}

static void on_must_terminate(UNUSED struct node *sender, const struct termination *termination,
                              bool everyone)
{
    queue((struct service_event){NODE_MUST_TERMINATE, .termination = *termination, .everyone = everyone});
}

static void on_revoked(UNUSED struct node *sender, uint64_t context)
{
    queue((struct service_event){NODE_REVOKED, .world = context});
}

static void on_expelled(UNUSED struct node *sender, enum termination_cause cause)
{
    queue((struct service_event){NODE_EXPELLED, .cause = cause});
}

static void on_finalized(UNUSED struct node *sender)
{
    queue((struct service_event){.kind = NODE_FINALIZED});
}

static void on_claim_won(UNUSED struct node *sender)
{
    queue((struct service_event){.kind = NODE_CLAIM_WON});
}

static void on_accuse(UNUSED struct node *sender, struct process_id process)
{
    queue(
        (struct service_event){NODE_ACCUSED, .world = process.world, .ranks.first = (uint32_t)process.rank});
}

static void on_polling(UNUSED struct node *sender, struct process_id process, enum polling_step step)
{
    queue((struct service_event){NODE_POLLING, .world = process.world, .ranks.first = (uint32_t)process.rank,
                                 .step = step});
}

static void lock(void)
{
    pthread_mutex_lock(&mutex);
}

static void unlock(void)
{
    pthread_mutex_unlock(&mutex);
}

/* After a call into the node, which may have moved its deadline or produced events. */
static void reschedule_and_unlock(void)
{
    int64_t delayed = udp_send_delayed(clock_now());
    task_schedule(&clock_task, delayed < node.deadline ? delayed : node.deadline);
    if (events)
        task_schedule(&event_task, 0);
    pthread_mutex_unlock(&mutex);
}

static void read_socket(void)
{
    struct datagram datagram;
    long length = 0;
    for (int count = 0; count < MAX_DATAGRAMS && length >= 0; count++) {
        length = udp_receive(&datagram);
        if (length > 0)
            node_receive(&node, &datagram, (size_t)length, clock_now());
    }
}

/* Answers that have come count before any silence is judged. */
static void tick(UNUSED struct task *task)
{
    int64_t now = clock_now();
    if (now - last_tick > node.setup.timeout / 2)
        handlers.resumed();
    last_tick = now;
    lock();
    read_socket();
    node_tick(&node, clock_now());
    reschedule_and_unlock();
}

static bool is_local(struct process_id process)
{
    return node.setup.rule == PARTITION_MAJORITY && local_watch_is_shared(&own_member, udp_member(process));
}

/* How many ranks a walk can pass over from this one on, because they are on another host; at least 1. */
static uint32_t step_from(uint32_t rank, bool upwards)
{
    uint64_t host;
    struct rank_span span = host_of(rank, &host);
    if (host == own_member.host)
        return 1;
    return upwards ? span.end - rank : rank + 1 - span.first;
}

/* The next live process of this host, upwards or downwards in rank; world 0 if there is none. */
static struct process_id local_neighbor(bool upwards)
{
    struct process_id process = node.setup.self;
    uint32_t size = node.setup.size;
    for (uint32_t distance = 1; node.setup.rule == PARTITION_MAJORITY && distance < size;
         distance += step_from((uint32_t)process.rank, upwards)) {
        process.rank = (node.setup.self.rank + (upwards ? distance : size - distance)) % size;
        if (is_local(process) && node_termination_of(&node, process) == TERMINATION_NONE)
            return process;
    }
    return (struct process_id){0};
}

static void stop_local_watch(void)
{
    if (watched.world && watch_task.descriptor >= 0) {
        task_unwatch(&watch_task);
        close(watch_task.descriptor);
    }
    task_schedule(&watch_task, NEVER);
    watched.world = 0;
}

static void update_local_watch(void)
{
    if (watched.world && node_termination_of(&node, watched) == TERMINATION_NONE)
        return;
    stop_local_watch();
    watched = local_neighbor(true);
    watch_task.descriptor = watched.world ? local_watch_open(udp_member(watched)) : -1;
    if (watch_task.descriptor < 0 && watched.world && errno == ESRCH)
        task_schedule(&watch_task, 0);
    /* The death of a process that cannot be watched is still found, by its silence. */
    if (watch_task.descriptor >= 0 && task_watch(&watch_task, watch_task.descriptor) != 0) {
        close(watch_task.descriptor);
        watch_task.descriptor = -1;
    }
}

/* A process that terminates in order has sent its watcher the cause, so its last datagrams are read first. */
static void on_local_exit(UNUSED struct task *task)
{
    lock();
    read_socket();
    struct process_id dead = watched;
    stop_local_watch();
    if (dead.world && !node.leaving && !node_may_lack_quorum(&node)) {
        node_report(&node, dead, TERMINATION_VANISHED, true, clock_now());
        update_local_watch();
    }
    reschedule_and_unlock();
}

/* A process that dumps core is silent, and the kernel reports its death only when the file is written. */
static void check_for_core_dump(struct task *task)
{
    lock();
    int64_t now = clock_now();
    struct process_id process = watched;
    int signal = 0;
    bool is_dumping =
        process.world && !node.leaving && local_watch_is_dumping_core(udp_member(process), &signal);
    task_schedule(task, now + node.setup.timeout / CORE_DUMP_CHECKS_PER_TIMEOUT);
    unlock();
    if (!is_dumping)
        return;
    handlers.dumping_core(process, signal);
    on_local_exit(&watch_task);
}

static void dispatch_terminated(const struct service_event *event)
{
    for (uint32_t rank = event->ranks.first; rank < event->ranks.end; rank++) {
        struct process_id process = {event->world, rank};
        lock();
        int signal;
        if (termination_needs_fence(event->cause) && is_local(process) &&
            !local_watch_is_dumping_core(udp_member(process), &signal))
            local_watch_signal(udp_member(process), SIGKILL);
        update_local_watch();
        unlock();
        handlers.terminated(process, event->cause);
    }
}

static void dispatch_events(UNUSED struct task *task)
{
    lock();
    struct service_event *list = events, *event, *next;
    events = NULL;
    unlock();
    DL_FOREACH_SAFE (list, event, next) {
        if (event->kind == NODE_TERMINATED)
            dispatch_terminated(event);
        else if (event->kind == NODE_MUST_TERMINATE)
            handlers.must_terminate(&event->termination, event->everyone);
        else if (event->kind == NODE_REVOKED)
            handlers.revoked(event->world);
        else if (event->kind == NODE_EXPELLED)
            handlers.expelled(event->cause);
        else if (event->kind == NODE_FINALIZED)
            handlers.finalized();
        else if (event->kind == NODE_CLAIM_WON)
            handlers.claim_won();
        else if (event->kind == NODE_POLLING)
            handlers.polling((struct process_id){event->world, event->ranks.first}, event->step);
        else
            handlers.accuse((struct process_id){event->world, event->ranks.first});
        free(event);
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
    last_tick = clock_now();
    return task_watch(&socket_task, descriptor);
}

int service_start(const struct service_setup *setup)
{
    static const struct node_driver driver = {
        .send = on_send,
        .terminated = on_terminated,
        .must_terminate = on_must_terminate,
        .revoked = on_revoked,
        .expelled = on_expelled,
        .finalized = on_finalized,
        .accuse = on_accuse,
        .claim_won = on_claim_won,
        .polling = on_polling,
    };
    handlers = setup->handlers;
    clock_task.run = tick;
    event_task.run = dispatch_events;
    watch_task.run = on_local_exit;
    lock();
    int64_t now = clock_now();
    udp_open(setup->self, &setup->key, setup->member_of, setup->size);
    host_of = setup->host_of;
    own_member = udp_member(setup->self);
    node_create(&node,
                &(struct node_setup){.self = setup->self,
                                     .size = setup->size,
                                     .timeout = setup->failure_timeout,
                                     .rule = setup->rule,
                                     .driver = &driver},
                now);
    update_local_watch();
    core_dump_check.run = check_for_core_dump;
    if (watched.world && setup->failure_timeout != NEVER)
        task_schedule(&core_dump_check, now);
    reschedule_and_unlock();
    return event_loop_start_thread();
}

/* A stopped process in the scope has the news in its socket, and terminates itself once it runs. */
static void wake_stopped_neighbors(void)
{
    for (struct process_id process = {node.setup.self.world, 0}; process.rank < node.setup.size;
         process.rank += step_from((uint32_t)process.rank, true))
        if (is_local(process) && (node.terminates_everyone ||
                                  termination_state(node_termination_of(&node, process)) == PROCESS_LEFT))
            local_watch_signal(udp_member(process), SIGCONT);
}

void service_flush_gossip(bool wait)
{
    lock();
    int64_t now = clock_now();
    int64_t limit = now + GOSSIP_FLUSH_LIMIT;
    struct process_id watcher = local_neighbor(false);
    node_leave(&node, watcher.world ? &watcher : NULL, now);
    /* It serves the socket itself, since the caller may be the service thread. */
    for (read_socket(); wait && !node_gossip_is_flushed(&node) && now < limit; read_socket()) {
        poll(&(struct pollfd){.fd = socket_task.descriptor, .events = POLLIN}, 1, FLUSH_POLL_MS);
        now = clock_now();
        node_tick(&node, now);
    }
    if (!node_gossip_is_flushed(&node))
        wake_stopped_neighbors();
    reschedule_and_unlock();
}

bool service_gossip_is_flushed(void)
{
    lock();
    bool is_flushed = node_gossip_is_flushed(&node);
    reschedule_and_unlock();
    return is_flushed;
}

void service_announce(const struct termination *termination, const struct process_span *scope, size_t count)
{
    lock();
    node_announce(&node, termination, scope, count, clock_now());
    reschedule_and_unlock();
}

void service_revoke(uint64_t context)
{
    lock();
    node_revoke(&node, context, clock_now());
    reschedule_and_unlock();
}

bool service_revoke_without_gossip(uint64_t context)
{
    lock();
    bool may_forward = node_may_forward_revocation(&node) && !udp_has_filter();
    if (may_forward)
        node_report_revocation(&node, context, node.setup.self, clock_now());
    reschedule_and_unlock();
    return may_forward;
}

void service_report_revocation(uint64_t context, struct process_id author)
{
    lock();
    node_report_revocation(&node, context, author, clock_now());
    reschedule_and_unlock();
    /* Or the launcher's next message, which may ask whether this process is still blocked, would come first.
     */
    dispatch_events(&event_task);
}

void service_report(struct process_id process, enum termination_cause cause)
{
    lock();
    node_report(&node, process, cause, false, clock_now());
    reschedule_and_unlock();
}

void service_report_broken(struct process_id process)
{
    lock();
    node_report_broken(&node, process, clock_now());
    reschedule_and_unlock();
}

void service_send_polling(struct process_id process, enum polling_step step)
{
    lock();
    node_send_polling(&node, process, step, clock_now());
    reschedule_and_unlock();
}

void service_finalize(bool connected)
{
    lock();
    node_finalize(&node, connected, clock_now());
    reschedule_and_unlock();
}

void service_claim(uint64_t context, const struct process_span *members, size_t count)
{
    lock();
    node_claim(&node, context, members, count, clock_now());
    reschedule_and_unlock();
}

struct process_id service_claim_holder(void)
{
    lock();
    struct process_id holder = node_claim_holder(&node);
    unlock();
    return holder;
}

void service_connect(struct process_id partner, const struct world_key *key, const struct member *member,
                     bool supervised)
{
    lock();
    int64_t now = clock_now();
    udp_add_partner(partner, key, member);
    node_connect(&node, partner, supervised, now);
    reschedule_and_unlock();
}

int64_t service_history_position(void)
{
    lock();
    int64_t position = node_history_position(&node);
    unlock();
    return position;
}

void service_skip_history(uint64_t world, int64_t position)
{
    lock();
    int64_t now = clock_now();
    node_skip_history(&node, world, position);
    node_tick(&node, now);
    reschedule_and_unlock();
}

void service_set_disconnecting(uint64_t world, bool disconnecting)
{
    lock();
    node_set_disconnecting(&node, world, disconnecting);
    reschedule_and_unlock();
}

void service_disconnect(struct process_id partner)
{
    lock();
    node_disconnect(&node, partner, clock_now());
    udp_remove_partner(partner);
    reschedule_and_unlock();
}

void service_set_filter(udp_filter *filter)
{
    lock();
    udp_set_filter(filter);
    unlock();
}
