/* The real root, nodes and policy of the tree of agents, on a model of TCP. Seeded messages flow both ways
 * while hosts die, freeze and are cut off, links are reset, and the front end is slow or stopped. Then all is
 * calm, and the job ends.
 *
 * The argument is the number of seeds. A failure prints its seed. */
#include "drivers.h"
#include "faults.h"
#include "messages.h"
#include "network.h"
#include "simulation.h"

#include <stdio.h>
#include <stdlib.h>

static void create(void)
{
    sim.host_count = MAX_FAULTS + 1 + draw(MAX_HOSTS - MAX_FAULTS);
    char names[32];
    snprintf(names, sizeof names, "h[1-%u]", sim.host_count);
    free(host_list_add_names(&sim.list, names));
    launch_plan_add(&sim.plan)->count = sim.host_count;
    struct job_setup setup = {.hosts = &sim.list,
                              .plan = &sim.plan,
                              .on_failure = ON_FAILURE_CONTINUE,
                              .failure_timeout = TIMEOUT,
                              .launch_timeout = 10 * SECOND,
                              .time_limit = NEVER,
                              .driver = &job_driver};
    policy_create(&sim.job, &setup, sim.now);
    tree_root_create(&sim.root, &root_driver, sim.host_count, 1 + draw(4), TIMEOUT);
    for (uint32_t host = 0; host < sim.host_count; host++)
        tree_node_create(&sim.hosts[host].node, &node_driver, TIMEOUT, sim.now);
}

static void destroy(void)
{
    for (struct link_end *ends = sim.ends, *next; ends; ends = next) {
        next = ends[1].next;
        drop_packets(&ends[0]);
        drop_packets(&ends[1]);
        free(ends);
    }
    for (uint32_t host = 0; host < sim.host_count; host++)
        tree_node_destroy(&sim.hosts[host].node);
    tree_root_destroy(&sim.root);
    policy_destroy(&sim.job);
    host_list_clear(&sim.list);
    launch_plan_clear(&sim.plan);
}

static void take_step(void)
{
    sim.now += STEP;
    for (struct link_end *end = sim.ends; end; end = end->next)
        if (end->is_open)
            deliver_packets(end);
    for (uint32_t host = 0; host < sim.host_count; host++) {
        struct model_host *model = &sim.hosts[host];
        if (is_running(host) && sim.now >= tree_node_deadline(&model->node))
            tree_node_tick(&model->node, sim.now);
        if (model->is_probed && model->is_dead && is_running(ROOT))
            tree_root_on_port_closed(&sim.root, host);
        /* A front end that is stopped refuses no request, and a short cut delays a heartbeat. */
        bool must_expire = model->given_up_at && !model->is_dead && !sim.was_root_stopped;
        require(!must_expire || model->node.last_contact <= model->given_up_at + AGENT_LEASE_MARGIN,
                "a host that was given up has had its lease renewed", host);
    }
    if (is_running(ROOT)) {
        tree_root_tick(&sim.root, sim.now);
        policy_tick(&sim.job, sim.now);
    }
}

static void check_calm(void)
{
    for (uint32_t host = 0; host < sim.host_count; host++) {
        const struct model_host *model = &sim.hosts[host];
        require(model->is_dead == (model->given_up_at != 0), "only one side knows that the host is out",
                host);
        if (model->is_dead)
            continue;
        require(model->got_count == model->due_count, "a message for the host is missing", host);
        require(model->heard_count == model->sent_count, "a message from the host is missing", host);
    }
    const struct tree_log_entry *kept = sim.root.broadcasts.entries;
    require(!kept || sim.root.last_sequence - kept->sequence < 20, "old broadcasts are kept", ROOT);
    require(sim.root.self.child_count <= sim.root.fan_out + MAX_FAULTS, "the root has too many links", ROOT);
}

static void start_job(unsigned seed)
{
    sim =
        (struct simulation){.seed = seed, .random = {1, (unsigned short)seed, (unsigned short)(seed >> 16)}};
    create();
    while (sim.job.stage == JOB_STARTING_AGENTS) {
        send_some_messages();
        take_step();
    }
    require(sim.root.self.child_count <= sim.root.fan_out, "the root begins with too many links", ROOT);
}

static void simulate(unsigned seed)
{
    start_job(seed);
    uint32_t faults_left = 1 + draw(MAX_FAULTS);
    uint32_t spacing = draw(2) ? 10 : 100; /* in steps */
    for (int64_t end = sim.now + FAULT_PERIOD; sim.now < end; take_step()) {
        send_some_messages();
        if (faults_left && draw(spacing) == 0) {
            faults_left--;
            inject_fault();
        }
    }
    for (int64_t end = sim.now + CALM_PERIOD; sim.now < end; take_step())
        if (end - sim.now > SECOND && draw(10) == 0)
            send_some_messages();
    check_calm();
    tree_root_end(&sim.root);
    for (uint32_t host = 0; host < sim.host_count; host++)
        sim.hosts[host].is_victim = true;
    sim.hosts[ROOT].frozen_until = NEVER;
    for (int64_t end = sim.now + SECOND; sim.now < end;)
        take_step();
    for (uint32_t host = 0; host < sim.host_count; host++)
        require(sim.hosts[host].is_dead, "a node has outlived the job", host);
    destroy();
}

static void run_for(int64_t duration)
{
    for (int64_t end = sim.now + duration; sim.now < end;)
        take_step();
}

/* One that is not the root's child. There are more hosts than the fan-out. */
static uint32_t find_relayed_host(void)
{
    uint32_t host = sim.host_count - 1;
    while (!tree_root_relay_of(&sim.root, host))
        host--;
    return host;
}

/* Nobody is left to report the host's closed link. Its silence would count only after three timeouts, and
 * never where there is no timeout. */
static void kill_a_host_with_its_relay(unsigned seed)
{
    start_job(seed);
    sim.are_probes_answered = true;
    uint32_t host = find_relayed_host(), relay = tree_root_relay_of(&sim.root, host)->host;
    sim.hosts[host].is_victim = sim.hosts[relay].is_victim = true;
    kill_host(relay, TREE_LINK_CLOSED);
    kill_host(host, TREE_LINK_CLOSED);
    run_for(2 * TIMEOUT);
    require(sim.hosts[host].given_up_at, "a host that died with its relay is still awaited", host);
    destroy();
}

/* The parent's first heartbeat is then sent long after the link was opened. */
static void suspend_the_job_while_a_host_joins(unsigned seed)
{
    start_job(seed);
    uint32_t host = find_relayed_host();
    reset_uplink(host);
    for (int steps = 0; steps < 20 && sim.hosts[host].node.state != TREE_NODE_JOINING; steps++)
        take_step();
    for (uint32_t each = 0; each <= ROOT; each++)
        freeze(each, sim.now + 5 * TIMEOUT);
    run_for(CALM_PERIOD);
    check_calm();
    destroy();
}

/* Rules: TREE-2, TREE-4, TREE-5, TREE-6, TREE-7, TREE-8, TREE-9, TREE-10, TREE-11 */
int main(int argc, char **argv)
{
    unsigned seeds = argc > 1 ? (unsigned)strtoul(argv[1], NULL, 10) : DEFAULT_SEEDS;
    for (unsigned seed = 1; seed <= seeds; seed++)
        simulate(seed);
    for (unsigned seed = 1; seed <= 10; seed++) {
        kill_a_host_with_its_relay(seed);
        suspend_the_job_while_a_host_joins(seed);
    }
    printf("%u seeds passed, with %u hosts lost and %u moves\n", seeds, loss_count, move_count);
    return loss_count > 0 && move_count > loss_count ? EXIT_SUCCESS : EXIT_FAILURE;
}
