#include "messages.h"

#include "network.h"

#include <string.h>

/* A few have several pieces. */
static size_t length_of(uint32_t number)
{
    return number % 29 == 0 ? number * 7919 % (3 * TREE_PIECE_BYTES) : number % 50;
}

static const char *text_of(uint32_t number)
{
    static char text[3 * TREE_PIECE_BYTES + MAX_MESSAGES];
    if (!text[1])
        for (size_t i = 0; i < sizeof text; i++)
            text[i] = (char)(i % 251);
    return text + number;
}

struct tree_message wrap(const struct agent_message *head, bool has_text)
{
    uint32_t number = has_text ? (uint32_t)head->number : 0;
    return (struct tree_message){head, sizeof *head, text_of(number), length_of(number)};
}

void check_message(const char *bytes, size_t count, uint32_t expected, uint32_t host)
{
    struct agent_message head;
    memcpy(&head, bytes, sizeof head);
    require((uint32_t)head.number == expected, "a message was lost, repeated or reordered", host);
    require(count == sizeof head + length_of(expected) &&
                memcmp(bytes + sizeof head, text_of(expected), length_of(expected)) == 0,
            "a message was damaged", host);
}

static void note_due(uint32_t host, uint32_t number)
{
    struct model_host *model = &sim.hosts[host];
    if (sim.root.members[host].has_joined)
        model->due[model->due_count++] = number;
}

void send_some_messages(void)
{
    uint32_t host = draw(sim.host_count);
    struct model_host *model = &sim.hosts[host];
    if (is_running(host)) {
        struct agent_message up = {.type = AGENT_OUTPUT, .number = (int32_t)model->sent_count++};
        tree_node_send(&model->node, wrap(&up, true));
    }
    if (!is_running(ROOT))
        return;
    uint32_t number = sim.message_count++;
    struct agent_message down = {.type = AGENT_INPUT, .number = (int32_t)number};
    if (draw(3)) {
        note_due(host, number);
        tree_root_send(&sim.root, host, wrap(&down, true));
        return;
    }
    for (host = 0; host < sim.host_count; host++)
        note_due(host, number);
    tree_root_broadcast(&sim.root, wrap(&down, true));
}
