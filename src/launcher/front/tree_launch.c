#include "launcher/front/tree_launch.h"

#include "launcher/common/libev_helpers.h"
#include "launcher/front/agent_tree.h"

#include <sys/param.h>
#include <utlist.h>

/* A firewall between the hosts may drop packets, and ssh then waits for minutes. */
#define MAX_STARTER_TIMEOUT (10 * SECOND)

struct delegated_start {
    struct agent_handle *agent;
    bool is_pending; /* another agent has been told to start it, and the front end has not taken that back */
    ev_timer timer;
    struct delegated_start *prev, *next;
};

static agent_starter *start_agent;
static struct delegated_start *starts; /* by host */
static struct delegated_start *taken_back;
static uint32_t next_host;
static int own_command_count;
static bool can_agents_start = true;

static bool is_launching(void)
{
    return start_agent && front.job.stage == JOB_STARTING_AGENTS;
}

/* NULL if none is left. */
static struct agent_handle *take_unstarted(void)
{
    while (next_host < front.agent_count && !front.agents[next_host].host->is_remote)
        next_host++;
    return next_host < front.agent_count ? &front.agents[next_host++] : NULL;
}

static struct agent_handle *take_taken_back(void)
{
    while (taken_back) {
        struct delegated_start *first = taken_back;
        DL_DELETE(taken_back, first);
        if (!agent_tree_has_heard_of(first->agent))
            return first->agent;
    }
    return NULL;
}

static void start_own_commands(void)
{
    while (is_launching() && own_command_count < settings.agent_fan_out) {
        struct agent_handle *agent = take_taken_back();
        if (!agent)
            agent = take_unstarted();
        if (!agent)
            return;
        own_command_count++;
        start_agent(agent, NULL);
    }
}

void tree_launch_begin(agent_starter *start)
{
    start_agent = start;
    starts = memory_zeroed(front.agent_count, sizeof *starts);
    start_own_commands();
}

void tree_launch_on_not_started(uint32_t host)
{
    if (!is_launching() || host >= front.agent_count || !starts[host].is_pending)
        return;
    struct delegated_start *start = &starts[host];
    start->is_pending = false;
    if (agent_tree_has_heard_of(start->agent))
        return;
    can_agents_start = false;
    DL_APPEND(taken_back, start);
    start_own_commands();
}

static void on_starter_timeout(UNUSED struct ev_loop *loop, ev_timer *timer, UNUSED int events)
{
    tree_launch_on_not_started(container_of(timer, struct delegated_start, timer)->agent->index);
}

void tree_launch_on_ready(const struct agent_handle *agent)
{
    if (!is_launching() || !can_agents_start || !agent->host->is_remote)
        return;
    struct agent_handle *other;
    for (int count = 0; count < settings.agent_fan_out && (other = take_unstarted()); count++) {
        struct delegated_start *start = &starts[other->index];
        *start = (struct delegated_start){.agent = other, .is_pending = true};
        timer_arm(&start->timer, on_starter_timeout,
                  to_seconds(MIN(settings.launch_timeout / 3, MAX_STARTER_TIMEOUT)));
        start_agent(other, agent);
    }
}

void tree_launch_on_command_ended(void)
{
    if (!is_launching())
        return;
    own_command_count--;
    if (!can_agents_start)
        start_own_commands();
}
