#include "launcher/common/agent_protocol.h"

#include "base/job_signals.h"
#include "launcher/common/binding_policy.h"
#include "launcher/common/launch_plan.h"

#include <signal.h>
#include <sodium.h>
#include <string.h>

const char *exit_report_name(uint32_t cause)
{
    /* These are part of the event log's format. */
    static const char *const names[TERMINATION_CAUSE_COUNT] = {
        [TERMINATION_EXIT] = "status",
        [TERMINATION_SIGNAL] = "signal",
        [TERMINATION_VANISHED] = "vanished",
        [TERMINATION_IN_SCOPE] = "ended",
        [TERMINATION_SILENCE] = "fenced",
        [TERMINATION_QUIT_TIMEOUT] = "overran",
        [TERMINATION_START_FAILURE] = "unstarted",
        [TERMINATION_HOST_LOST] = "host-lost",
    };
    return cause < TERMINATION_CAUSE_COUNT ? names[cause] : NULL;
}

static void derive_secret(uint8_t secret[crypto_generichash_KEYBYTES], const char *node)
{
    uint8_t shared[crypto_generichash_KEYBYTES];
    memcpy(shared, secret, sizeof shared);
    crypto_generichash(secret, sizeof shared, (const uint8_t *)node, strlen(node), shared, sizeof shared);
}

void agent_bootstrap_derive(struct agent_bootstrap *bootstrap, const char *node)
{
    derive_secret(bootstrap->token, node);
    derive_secret(bootstrap->upward_key, node);
    derive_secret(bootstrap->downward_key, node);
}

static bool is_valid_setup(const char *payload, size_t bytes)
{
    struct host_setup setup;
    if (bytes < sizeof setup)
        return false;
    memcpy(&setup, payload, sizeof setup);
    bool words_end = bytes == sizeof setup || payload[bytes - 1] == '\0';
    return words_end && setup.index < setup.host_count && memchr(setup.name, '\0', sizeof setup.name) &&
           memchr(setup.address, '\0', sizeof setup.address);
}

static bool is_valid_binding(const char *payload, size_t bytes)
{
    struct binding_policy policy;
    if (bytes < sizeof policy)
        return false;
    memcpy(&policy, payload, sizeof policy);
    bool words_end = bytes == sizeof policy || payload[bytes - 1] == '\0';
    return words_end && policy.map_to < HARDWARE_COUNT && policy.bind_to < HARDWARE_COUNT;
}

static bool is_valid_world(const char *payload, size_t bytes)
{
    struct world_setup setup;
    if (bytes < sizeof setup)
        return false;
    memcpy(&setup, payload, sizeof setup);
    size_t plan_offset = sizeof setup + (size_t)setup.size * sizeof(uint32_t);
    if (bytes < plan_offset)
        return false;
    struct launch_plan plan = {0};
    bool is_valid = launch_plan_decode(&plan, payload + plan_offset, bytes - plan_offset) &&
                    launch_plan_size(&plan) == setup.size && launch_plan_has_folders(&plan);
    launch_plan_clear(&plan);
    return is_valid;
}

static bool is_valid_exit(const char *payload, size_t bytes)
{
    struct exit_report report;
    if (bytes < sizeof report)
        return false;
    memcpy(&report, payload, sizeof report);
    return exit_report_name(report.cause) != NULL;
}

bool agent_message_is_valid(const struct agent_message *message, const char *payload, size_t bytes)
{
    if (message->link.type >= LINK_TYPE_COUNT || message->link.cause >= TERMINATION_CAUSE_COUNT)
        return false;
    switch (message->type) {
    case AGENT_BINDING:
        return is_valid_binding(payload, bytes);
    case AGENT_READY:
        return bytes == 0 || bytes == sizeof(struct host_capacity);
    case AGENT_SETUP:
        return is_valid_setup(payload, bytes);
    case AGENT_WORLD:
        return is_valid_world(payload, bytes);
    case AGENT_LAUNCH:
        return bytes == sizeof(struct machine_share);
    case AGENT_START_OTHER:
        return bytes > sizeof(struct agent_bootstrap) && payload[bytes - 1] == '\0';
    case AGENT_ADDRESSES:
        return true; /* address_table_build checks them */
    case AGENT_TO_RANK:
        return bytes <= LINK_PAYLOAD_LIMIT;
    case AGENT_TERMINATE:
        return bytes % sizeof(struct link_range) == 0;
    case AGENT_INSPECT:
        return bytes > 0 && bytes % sizeof(struct inspection_request) == 0;
    case AGENT_SIGNAL:
        return message->number > 0 && message->number < NSIG;
    case AGENT_FORWARD_SIGNAL:
    case AGENT_WARN:
    case AGENT_GOT_SIGNAL:
        return job_signal_is_forwarded(message->number);
    case AGENT_OUTPUT_CREDIT:
        return message->number >= 0;
    case AGENT_FROM_RANK:
        return message->link.type == LINK_HELLO || link_is_valid_from_rank(&message->link, bytes);
    case AGENT_EXITED:
        return is_valid_exit(payload, bytes);
    default:
        return message->type < AGENT_MESSAGE_TYPE_COUNT;
    }
}
