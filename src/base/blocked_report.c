#include "base/blocked_report.h"

size_t blocked_report_bytes(const struct blocked_report *report)
{
    return sizeof *report + report->node_count * sizeof(struct blocked_node) +
           report->peer_count * sizeof(struct blocked_peer);
}

int blocked_peer_compare(const void *left, const void *right)
{
    const struct blocked_peer *a = left;
    const struct blocked_peer *b = right;
    if (a->world != b->world)
        return a->world < b->world ? -1 : 1;
    if (a->rank != b->rank)
        return a->rank < b->rank ? -1 : 1;
    return 0;
}

static bool are_valid_trees(const struct blocked_node *nodes, uint32_t count, uint32_t max_depth)
{
    uint32_t deepest_next = 0;
    for (uint32_t i = 0; i < count; i++) {
        const struct blocked_node *node = &nodes[i];
        if (node->kind >= BLOCKED_KIND_COUNT || node->depth > deepest_next || node->depth > max_depth)
            return false;
        bool needs_rank =
            node->kind == BLOCKED_SEND || node->kind == BLOCKED_RECEIVE || node->kind == BLOCKED_COLLECTIVE;
        if ((needs_rank && !node->count) || node->count > UINT32_MAX - node->first)
            return false;
        bool may_have_children = node->kind == BLOCKED_ALL_OF || node->kind == BLOCKED_ANY_OF;
        deepest_next = may_have_children ? node->depth + 1 : node->depth;
    }
    return true;
}

bool blocked_report_is_valid(const struct blocked_report *report, size_t bytes)
{
    if (bytes < sizeof *report || bytes != blocked_report_bytes(report))
        return false;
    uint32_t wait_count = report->wait_node_count;
    if (!wait_count || wait_count > report->node_count)
        return false;
    const struct blocked_peer *peers = blocked_report_peers(report);
    for (uint32_t i = 1; i < report->peer_count; i++)
        if (blocked_peer_compare(&peers[i - 1], &peers[i]) >= 0)
            return false;
    return are_valid_trees(report->nodes, wait_count, BLOCKED_MAX_DEPTH) &&
           are_valid_trees(report->nodes + wait_count, report->node_count - wait_count, 0);
}
