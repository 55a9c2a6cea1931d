#include "ft/protocol/node_output.h"

void node_send(struct node *node, enum datagram_kind kind, struct process_id to, int64_t value,
               struct process_id subject, unsigned flags)
{
    struct datagram datagram;
    datagram.kind = (uint16_t)kind;
    datagram.flags = (uint16_t)(flags | (node->leaving ? DATAGRAM_LEAVING : 0));
    datagram.fact_count = 0;
    datagram.from = node->setup.self;
    datagram.to = to;
    datagram.subject = subject;
    datagram.value = value;
    node->setup.driver->send(node, &datagram);
}

void node_answer(struct node *node, const struct datagram *question, enum datagram_kind kind)
{
    node_send(node, kind, question->from, question->value, question->subject, 0);
}

void node_expel(struct node *node, enum termination_cause why)
{
    if (node->leaving)
        return;
    node->is_terminating = node->leaving = true;
    node->setup.driver->expelled(node, why);
}
