#include "launcher/common/protocol.h"

#include "launcher/common/plan.h"

#include <signal.h>
#include <string.h>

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

static bool is_valid_launch(const char *payload, size_t bytes)
{
    struct world_setup setup;
    if (bytes < sizeof setup)
        return false;
    memcpy(&setup, payload, sizeof setup);
    size_t plan_offset = sizeof setup + (size_t)setup.size * sizeof(uint32_t);
    if (bytes < plan_offset)
        return false;
    struct plan plan = {0};
    bool is_valid = plan_decode(&plan, payload + plan_offset, bytes - plan_offset) &&
                    plan_size(&plan) == setup.size && plan_has_folders(&plan);
    plan_clear(&plan);
    return is_valid;
}

static bool is_valid_exit(const char *payload, size_t bytes)
{
    struct exit_report report;
    if (bytes < sizeof report)
        return false;
    memcpy(&report, payload, sizeof report);
    return report.kind < EXIT_KIND_COUNT;
}

bool wire_message_is_valid(const struct wire_message *message, const char *payload, size_t bytes)
{
    if (message->link.type >= LINK_TYPE_COUNT || message->link.cause >= TERMINATION_CAUSE_COUNT)
        return false;
    switch (message->type) {
    case WIRE_SETUP:
        return is_valid_setup(payload, bytes);
    case WIRE_LAUNCH:
        return is_valid_launch(payload, bytes);
    case WIRE_CARDS:
        return bytes % sizeof(struct link_card) == 0;
    case WIRE_TELL:
        return bytes <= LINK_PAYLOAD_LIMIT;
    case WIRE_END:
        return bytes % sizeof(struct link_range) == 0;
    case WIRE_KILL:
        return message->number >= 0 && message->number < EXIT_KIND_COUNT;
    case WIRE_SIGNAL:
        return message->number > 0 && message->number < NSIG;
    case WIRE_CREDIT:
        return message->number >= 0;
    case WIRE_FROM_RANK:
        return message->link.type == LINK_HELLO || link_is_valid_from_rank(&message->link, bytes);
    case WIRE_EXITED:
        return is_valid_exit(payload, bytes);
    default:
        return message->type < WIRE_TYPE_COUNT;
    }
}
