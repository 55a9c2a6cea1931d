/* The words in which the control plane speaks of processes and of how they end. Plain values. */
#pragma once

#include "base/process_id.h"

/* What became of a process. The first fate that a process learns of another stands. */
enum fate {
    FATE_LIVE,
    FATE_CRASHED,   /* failed, and certainly runs no more: drain what it sent */
    FATE_SILENT,    /* failed by silence, and may still run: fence it */
    FATE_LEFT,      /* it quit, aborted, or was in the scope of one that did */
    FATE_FINALIZED, /* it has passed the wait in MPI_Finalize */
    FATE_COUNT,
};

static inline bool fate_is_failure(enum fate fate)
{
    return fate == FATE_CRASHED || fate == FATE_SILENT;
}

/* The control plane carries the cause and gives it no meaning. */
enum ending_reason {
    ENDING_BY_QUIT,
    ENDING_BY_ABORT,
    ENDING_BY_ERROR,     /* a fatal error handler */
    ENDING_BY_FAILURE,   /* the origin failed, and the policy is to abort */
    ENDING_BY_SILENCE,   /* the same for an origin that went silent */
    ENDING_BY_LAUNCHER,  /* a timeout, a signal, or the launcher's death */
    ENDING_BY_CORE_DUMP, /* as ENDING_BY_FAILURE, for an origin that is still writing its core file */
    ENDING_REASONS,
};

struct termination_news {
    struct process_id origin;
    enum ending_reason cause;
    int32_t status;
    bool everyone; /* the scope is every connected process */
};

/* Why the others go on without this process, which must end at once. */
enum expulsion {
    EXPELLED_FENCED,   /* it was declared failed while it was silent */
    EXPELLED_OUTVOTED, /* it is on the losing side of a partition */
    EXPELLED_BROKEN,   /* a data connection broke, and this is the end that must fail */
};

/* Which side of a partition goes on. */
enum partition_rule {
    PARTITION_MAJORITY,
    PARTITION_ANCHOR, /* the side that reaches mpiexec's host */
};

/* An IPv4 address and a UDP port, both in network order. */
struct control_address {
    uint32_t ip;
    uint16_t port;
    uint16_t unused;
};

/* What the other processes need to know of one. It has no padding, so it can be sent as it is. One that is
 * all zero stands for a process that died before it could tell; report its fate. */
struct member {
    uint64_t host;      /* equal for the processes of one host */
    uint64_t pid_space; /* equal where pids mean the same; 0 if unknown */
    uint64_t started;   /* tells the process from a later one with its pid */
    int64_t pid;
    struct control_address address;
};
