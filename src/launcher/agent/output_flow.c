#include "launcher/agent/output_flow.h"

#include "base/memory.h"

#include <stdlib.h>
#include <string.h>
#include <utlist.h>

struct held_message {
    struct held_message *prev, *next;
    struct agent_message message;
    size_t count;
    char bytes[];
};

static int64_t credit;
static struct held_message *held; /* oldest first */
static void (*change_handler)(void), (*drained_handler)(void);

void output_flow_start(void (*on_change)(void))
{
    change_handler = on_change;
    credit = agent_output_window(agent.setup.host_count);
}

bool output_flow_has_credit(void)
{
    return credit > 0;
}

static void change_credit(int64_t bytes)
{
    bool had_credit = output_flow_has_credit();
    credit += bytes;
    if (had_credit != output_flow_has_credit() && change_handler)
        change_handler();
}

/* In a deterministic run, the order of the output must not depend on when credit comes. */
static bool may_send(size_t count)
{
    return !count || settings.deterministic || credit + agent_output_share(agent.setup.host_count) > 0;
}

static void send_now(struct agent_message message, const char *bytes, size_t count)
{
    agent_send(message, bytes, count);
    if (!agent.has_lost_front_end)
        change_credit(-(int64_t)count);
}

static void report_holding(bool is_holding)
{
    agent_send((struct agent_message){.type = AGENT_OUTPUT_HELD, .number = is_holding}, NULL, 0);
}

void output_flow_send(struct agent_message message, const char *bytes, size_t count)
{
    if (!held && may_send(count)) {
        send_now(message, bytes, count);
        return;
    }
    if (!held)
        report_holding(true);
    struct held_message *copy = memory_allocate(sizeof *copy + count);
    *copy = (struct held_message){.message = message, .count = count};
    if (count)
        memcpy(copy->bytes, bytes, count);
    DL_APPEND(held, copy);
}

void output_flow_add_credit(int bytes)
{
    change_credit(bytes);
    if (!held)
        return;
    while (held && may_send(held->count)) {
        struct held_message *oldest = held;
        DL_DELETE(held, oldest);
        send_now(oldest->message, oldest->bytes, oldest->count);
        free(oldest);
    }
    if (held)
        return;
    report_holding(false);
    if (drained_handler)
        drained_handler();
}

void output_flow_drain(void (*drained)(void))
{
    if (held)
        drained_handler = drained;
    else
        drained();
}
