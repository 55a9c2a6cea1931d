/* The front end's main loop, which drives the policy: it hands over the agents' messages and the time, and
 * carries out what is decided. */
#include "launcher/front/front_end.h"

#include "base/cleanup_journal.h"
#include "base/process_handle.h"
#include "base/slurm_config.h"
#include "launcher/common/descendants.h"
#include "launcher/common/fatal_error.h"
#include "launcher/common/libev_helpers.h"
#include "launcher/common/signal_watch.h"
#include "launcher/front/agent_tree.h"
#include "launcher/front/console_output.h"
#include "launcher/front/deterministic_run.h"
#include "launcher/front/event_log.h"
#include "launcher/front/fault_injection.h"
#include "launcher/front/fault_series.h"
#include "launcher/front/remote_launch.h"
#include "launcher/front/signal_handlers.h"
#include "launcher/front/signal_step.h"
#include "launcher/front/srun.h"
#include "launcher/front/srun_signals.h"
#include "launcher/front/stdin_forward.h"
#include "launcher/front/where_client.h"
#include "launcher/front/where_server.h"
#include "launcher/options/command_line.h"
#include "launcher/options/option.h"
#include "launcher/policy/policy.h"
#include "launcher/policy/rank_state.h"

#include <unistd.h>

/* How long the verdict may take to be written, once the policy has stopped waiting. */
#define LAST_OUTPUT_SECONDS 0.2

static struct command_line options;
static int exit_status;

static void leave_loop(void)
{
    ev_break(EV_DEFAULT, EVBREAK_ALL);
}

static void send_to_agent(UNUSED struct job *job, const struct host *host, struct agent_message message,
                          const void *payload, size_t bytes)
{
    front_send(&front.agents[host->index], message, payload, bytes);
}

static void broadcast(UNUSED struct job *job, struct agent_message message, const void *payload, size_t bytes)
{
    front_broadcast(message, payload, bytes);
}

static const struct host *find_relay(const struct job *job, const struct host *host)
{
    const struct agent_handle *relay =
        host->entry->is_in_tree ? agent_tree_relay_of(&front.agents[host->index]) : NULL;
    return relay ? &job->hosts[relay->index] : NULL;
}

static char *add_host(UNUSED struct job *job, const struct host *host)
{
    return remote_launch_add(host->entry);
}

static void drop_host(UNUSED struct job *job, const struct host *host)
{
    remote_launch_drop(&front.agents[host->index]);
    stdin_forward_on_answer(&front.agents[host->index], false);
}

static void print_line(UNUSED struct job *job, const char *line)
{
    console_print("%s", line);
}

static void log_event(UNUSED struct job *job, const struct job_event *event)
{
    event_log_write_job_event(event);
}

static void draw_random_bytes(UNUSED struct job *job, void *bytes, size_t count)
{
    deterministic_run_random_bytes(bytes, count);
}

static void on_restarting(UNUSED struct job *job)
{
    stdin_forward_rewind();
}

static void on_launched(struct job *job)
{
    srun_signals_hold();
    stdin_forward_start(job->worlds);
}

static void on_verdict(UNUSED struct job *job, int status, const char *line)
{
    fault_injection_report_unfired();
    status = deterministic_run_finish(status);
    if (line)
        console_print("%s", line);
    event_log_write(NULL, "verdict", "{s:i, s:o}", "status", status, "text",
                    event_log_text(line ? line : ""));
    exit_status = status;
    console_drain(leave_loop);
}

static void on_last_output_timeout(UNUSED struct ev_loop *loop, UNUSED ev_timer *timer, UNUSED int events)
{
    leave_loop();
}

static void stop_waiting(UNUSED struct job *job)
{
    static ev_timer timer;
    timer_arm(&timer, on_last_output_timeout, LAST_OUTPUT_SECONDS);
}

static const struct job_driver driver = {.send = send_to_agent,
                                         .broadcast = broadcast,
                                         .relay_of = find_relay,
                                         .add_host = add_host,
                                         .drop_host = drop_host,
                                         .print = print_line,
                                         .log = log_event,
                                         .random_bytes = draw_random_bytes,
                                         .launched = on_launched,
                                         .restarting = on_restarting,
                                         .verdict = on_verdict,
                                         .stop_waiting = stop_waiting};

static void on_agent_message(struct agent_handle *agent, const struct agent_message *message,
                             const char *payload, size_t bytes)
{
    const struct rank *rank = job_find_rank_on_host(&front.job, agent->index, message->rank);
    bool is_from_live_rank = message->type == AGENT_FROM_RANK && rank && !rank_is_gone(rank);
    if (message->type == AGENT_OUTPUT)
        console_forward(agent, rank, message->number == STDOUT_FILENO ? STDOUT_FILENO : STDERR_FILENO,
                        payload, bytes);
    else if (message->type == AGENT_INPUT_TAKEN)
        stdin_forward_on_answer(agent, message->number);
    else if (is_from_live_rank && message->link.type == LINK_EVENT)
        event_log_write_from_rank(rank, payload, bytes);
    else if (is_from_live_rank && message->link.type == LINK_FAULT)
        fault_injection_on_fired(rank, message->link.value, payload, bytes);
    else
        policy_on_message(&front.job, agent->index, message, payload, bytes, clock_now());
}

static void on_closed_output(void)
{
    policy_on_closed_output(&front.job, clock_now());
}

static void on_policy_timer(UNUSED struct ev_loop *loop, UNUSED ev_timer *timer, UNUSED int events)
{
    policy_tick(&front.job, clock_now());
}

/* Runs before each wait of the loop, and so after whatever may have moved the deadline. */
static void arm_policy_timer(UNUSED struct ev_loop *loop, UNUSED ev_prepare *watcher, UNUSED int events)
{
    static struct deadline_timer timer;
    deadline_timer_set(&timer, on_policy_timer, policy_deadline(&front.job));
}

static void on_outside_parent_exit(UNUSED struct ev_loop *loop, ev_io *watcher, UNUSED int events)
{
    io_close(watcher);
    policy_on_outside_parent_exit(&front.job, clock_now());
}

/* A process that had no launcher to ask runs an mpiexec for its MPI_Comm_spawn, and is the first world's
 * parent. */
static void watch_outside_parent(pid_t parent)
{
    static ev_io watcher;
    int descriptor = process_handle_open(parent);
    /* If it has exited already, its pid may by now be another's. */
    if (getppid() != parent)
        policy_on_outside_parent_exit(&front.job, clock_now());
    if (descriptor >= 0)
        io_watch(&watcher, on_outside_parent_exit, descriptor, EV_READ);
}

static unsigned choose_universe_size(void)
{
    if (options.universe_size)
        return options.universe_size;
    uint64_t slots = host_list_count_slots(&options.hosts);
    return slots < WORLD_SIZE_LIMIT ? (unsigned)slots : WORLD_SIZE_LIMIT;
}

static void start_policy(void)
{
    struct job_setup setup = {.hosts = &options.hosts,
                              .plan = &options.plan,
                              .mapping = options.mapping,
                              .universe_size = choose_universe_size(),
                              .on_failure = settings.on_failure,
                              .max_restarts = options.max_restarts,
                              .on_deadlock = settings.on_deadlock,
                              .buffers_no_send = settings.check,
                              .failure_timeout = settings.failure_timeout,
                              .launch_timeout = settings.launch_timeout,
                              .time_limit = settings.timeout,
                              .grace = settings.grace,
                              .warn_signals = settings.warn_signals,
                              .failure_timeout_text = setting_text(setting_find("failure-timeout")),
                              .quit_grace_text = setting_text(setting_find("quit-grace")),
                              .driver = &driver};
    policy_create(&front.job, &setup, clock_now());
    static ev_prepare watcher;
    ev_prepare_init(&watcher, arm_policy_timer);
    ev_prepare_start(EV_DEFAULT, &watcher);
    if (options.parent_pid)
        watch_outside_parent(options.parent_pid);
}

static void report_sweep(const char *resource, int error)
{
    if (error)
        fprintf(stderr, "mpiexec: cannot remove %s: %s\n", resource, strerror(error));
    else
        printf("removed %s\n", resource);
}

/* Places the ranks once for a trial, so that a bad list is refused before anything starts. */
static void try_placement(void)
{
    uint32_t *placement = memory_zeroed(launch_plan_size(&options.plan), sizeof *placement);
    char *problem = placement_choose_hosts(&options.hosts, &options.plan, options.mapping, placement);
    if (problem)
        startup_error(STATUS_USAGE, "%s", problem);
    const struct host_entry *host = host_list_find_overfull(&options.hosts);
    if (host)
        startup_print("host %s gets %u ranks, which is more than its max_slots=%u", host->name, host->used,
                      host->max_slots);
    for (uint32_t i = 0; i < options.hosts.count; i++)
        options.hosts.entries[i].used = 0;
    free(placement);
}

/* Also runs at exit, for a startup_error when some agents have been started. */
static void kill_descendants(void)
{
    deterministic_run_stop();
    descendants_kill(KILL_TIMEOUT);
    srun_kill_all();
}

/* The default comes from slurm.conf, which the ranks then need not all read. */
static void export_grace(void)
{
    const struct setting *grace = setting_find("grace");
    if (slurm_is_present())
        setenv(grace->variable, setting_text(grace), true);
}

/* Not inline, or it might keep the address of a function from before a deterministic run has redirected that.
 */
static __attribute__((noinline)) int run_job(agent_entry *run_agent)
{
    remote_launch_start(&options.hosts, run_agent);

    libev_start_loop();
    start_policy();
    deterministic_run_watch();
    fault_series_start();
    signal_handlers_install();
    signal_step_watch();
    console_open(on_closed_output);
    remote_launch_connect(on_agent_message);
    where_server_open();
    ev_run(EV_DEFAULT, 0);

    srun_signals_release();
    signal_step_stop();
    remote_launch_await_launchers();
    kill_descendants();
    /* For an agent that was killed before it could. */
    journal_sweep(settings.journal_dir, NULL);
    if (exit_status == EXIT_SUCCESS && console_has_lost_output())
        return EXIT_FAILURE;
    return exit_status;
}

int front_end_run(int argc, char **argv, agent_entry *run_agent)
{
    front.epoch = clock_now();
    command_line_parse(argc, argv, &options);
    if (options.sweeps)
        return journal_sweep(settings.journal_dir, report_sweep) ? EXIT_FAILURE : EXIT_SUCCESS;
    if (options.where_pid) {
        where_client_run(options.where_pid);
        return EXIT_SUCCESS;
    }
    randombytes_buf(&front.job_id, sizeof front.job_id);
    host_list_reserve(&options.hosts, ADDED_HOST_LIMIT);
    try_placement();
    stdin_forward_note_position();
    fault_injection_prepare((uint32_t)launch_plan_size(&options.plan), &options.hosts);
    event_log_open(settings.events, (uint32_t)launch_plan_size(&options.plan));
    export_grace();
    signal_watch_block();
    descendants_adopt();
    atexit(kill_descendants);
    deterministic_run_start(&options.hosts);
    return run_job(run_agent);
}
