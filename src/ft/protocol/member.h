/* A process as the control plane knows it. Plain values. */
#pragma once

#include "base/termination.h"

#include <netinet/in.h>

/* Which side of a partition goes on. */
enum partition_rule {
    PARTITION_MAJORITY,
    PARTITION_ANCHOR, /* the side that reaches mpiexec's host */
};

/* An IP address, as socket_address_ip gives it, and a UDP port in network order. */
struct control_address {
    struct in6_addr ip;
    uint16_t port;
    uint16_t unused;
};

/* What the other processes need to know of one. It has no padding, so it can be sent as it is. One that is
 * all zero stands for a process that died before it could send one; report its termination. */
struct member {
    uint64_t host;      /* equal for the processes of one host */
    uint64_t pid_space; /* equal where pids mean the same; 0 if unknown */
    uint64_t started;   /* tells the process from a later one with its pid */
    int32_t pid;
    struct control_address address;
};
