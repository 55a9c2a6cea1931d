/* What a rank that has been blocked for a while tells mpiexec, for the detection of deadlocks
 * (spec/deadlock.md). It is the payload of LINK_BLOCKED: the structure below, its nodes, then its peers.
 * Plain values, which any thread may use. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What must happen for a node to come true. */
enum blocked_kind {
    BLOCKED_ALL_OF,
    BLOCKED_ANY_OF,
    BLOCKED_SEND,       /* one of the ranks calls a point-to-point send */
    BLOCKED_RECEIVE,    /* the rank calls a point-to-point receive */
    BLOCKED_COLLECTIVE, /* the rank takes a step in a collective, perhaps in one that it does not wait for */
    BLOCKED_ANY_RANK,   /* any rank at all does something. A rank that it names is only the likeliest */
    BLOCKED_FINALIZE,   /* every rank of the world enters MPI_Finalize */
    BLOCKED_UNKNOWN,    /* it may come true by itself */
    BLOCKED_KIND_COUNT,
};

enum { BLOCKED_MAX_DEPTH = 16 };

struct blocked_node {
    uint32_t kind;  /* enum blocked_kind */
    uint32_t depth; /* 0 for a root. A node's children follow it, one level deeper */
    /* The ranks first, first + 1, ... of one world. The count is 0 if it names none. */
    uint64_t world;
    uint32_t first, count;
};

/* The frames between the reporting rank and one other, or itself. The counts wrap around. */
struct blocked_peer {
    uint64_t world;
    uint32_t rank;
    uint32_t frames_sent, frames_received;
    uint32_t is_busy; /* some frame is yet to be written, or some payload to be read */
};

struct blocked_report {
    /* The first nodes are a tree for each thread that waits. The rest are the leaves of the transfers after
     * which the library may send more by itself, such as those of a nonblocking collective. */
    uint32_t wait_node_count, node_count;
    uint32_t peer_count;     /* they are in the order of blocked_peer_compare */
    uint8_t is_finalizing;   /* it has entered the wait in MPI_Finalize */
    uint8_t survives_errors; /* it would go on if its call failed, as after a revocation */
    uint8_t knows_other_job;
    uint8_t expects_quit; /* its program uses MPIX_Quit, which may be how the wait is meant to end */
    struct blocked_node nodes[];
};

static inline const struct blocked_peer *blocked_report_peers(const struct blocked_report *report)
{
    return (const struct blocked_peer *)(report->nodes + report->node_count);
}

size_t blocked_report_bytes(const struct blocked_report *report);
/* `report` must be aligned, but may hold anything. */
bool blocked_report_is_valid(const struct blocked_report *report, size_t bytes);
/* For qsort and bsearch. */
int blocked_peer_compare(const void *left, const void *right);
