#include "launcher/front/agent_listener.h"

#include "base/listen_address.h"
#include "base/resource_limit.h"
#include "base/settings.h"
#include "launcher/common/fatal_error.h"
#include "launcher/common/text.h"
#include "launcher/common/token_listener.h"
#include "launcher/front/agent_tree.h"

#include <errno.h>

static struct agent_listener_handlers handlers;
static char own_address[ADDRESS_TEXT_BYTES] = "127.0.0.1";
static struct token_listener listener;

const char *agent_listener_address(void)
{
    return own_address;
}

uint16_t agent_listener_port(void)
{
    return listener.port;
}

void agent_listener_open(bool is_for_other_machines)
{
    bool needs_network = is_for_other_machines || settings.interface[0];
    errno = needs_network ? listen_address_choose(settings.interface, own_address) : 0;
    if (errno == ENODEV)
        startup_error(STATUS_USAGE, "no interface of this host matches '%s'", settings.interface);
    if (errno)
        startup_error_errno(LIMIT_DESCRIPTOR, "cannot list the network interfaces");
    if (!token_listener_open(&listener, own_address))
        startup_error_errno(LIMIT_DESCRIPTOR, "cannot listen on %s", own_address);
}

void agent_listener_close(void)
{
    token_listener_close(&listener);
}

void agent_listener_await(struct agent_handle *agent)
{
    if (!agent->is_awaited)
        listener.expected_count++;
    agent->is_awaited = true;
    if (agent->host->is_in_tree)
        agent_tree_expect(agent);
}

void agent_listener_stop_awaiting(struct agent_handle *agent)
{
    if (agent->is_awaited)
        listener.expected_count--;
    agent->is_awaited = false;
    if (listener.expected_count == 0 && !front.has_tree)
        token_listener_close(&listener);
}

/* NULL if no agent that is awaited has this token. */
static struct agent_handle *find_by_token(const uint8_t *token)
{
    for (uint32_t i = 0; i < front.agent_count; i++) {
        struct agent_handle *agent = &front.agents[i];
        if (agent->is_awaited &&
            sodium_memcmp(agent->bootstrap.token, token, sizeof agent->bootstrap.token) == 0)
            return agent;
    }
    return NULL;
}

static bool on_token(int descriptor, const uint8_t token[TOKEN_LISTENER_TOKEN_BYTES])
{
    if (front.has_tree)
        return agent_tree_on_hello(descriptor, token);
    struct agent_handle *agent = find_by_token(token);
    if (!agent)
        return false;
    struct message_stream_keys keys;
    memcpy(keys.sending, agent->bootstrap.downward_key, sizeof keys.sending);
    memcpy(keys.receiving, agent->bootstrap.upward_key, sizeof keys.receiving);
    agent_listener_stop_awaiting(agent);
    handlers.on_connected(agent, descriptor, &keys);
    return true;
}

static void on_denied(int error)
{
    char *why =
        text_format("cannot be connected to mpiexec: %s", limit_explain(error, LIMIT_DESCRIPTOR, 0).text);
    for (struct agent_handle *agent = front.agents; agent < front.agents + front.agent_count; agent++)
        if (agent->is_awaited)
            handlers.on_lost(agent, why);
    free(why);
}

void agent_listener_watch(struct agent_listener_handlers given)
{
    handlers = given;
    listener.on_token = on_token;
    listener.on_denied = on_denied;
    token_listener_watch(&listener);
}

bool agent_listener_reopen(void)
{
    if (listener.is_open)
        return true;
    /* If all hosts have been on this machine so far, the address is still that of loopback. */
    errno = settings.interface[0] ? listen_address_choose(settings.interface, own_address) : 0;
    if (errno || !token_listener_open(&listener, own_address))
        return false;
    token_listener_watch(&listener);
    return true;
}
