/* What the parts of the agent share. Only its main thread uses this. */
#pragma once

#include "launcher/common/plan.h"
#include "launcher/common/wire.h"

struct local_world {
    uint64_t id;
    struct world_setup setup;
    uint32_t *hosts; /* by rank */
    int references;
    char pmix_name[64];
    struct local_world *next;
};

struct stream {
    ev_io reader;
    ev_timer lull;
    struct bytes partial; /* the start of a line */
    struct process_id rank;
    int number;
    struct stream **owner; /* cleared when the stream closes */
    struct stream *prev, *next;
};

struct packet {
    struct packet *prev, *next;
    struct link_message message;
    size_t bytes;
    char payload[];
};

/* One rank. `pid` is the child that was started, and `mpi_pid` the process that connected, which differs
 * where a wrapper stands between. */
struct child {
    struct process_id id;
    struct local_world *world;
    uint32_t appnum;
    pid_t pid, mpi_pid;
    uint8_t token[LINK_TOKEN_BYTES];
    ev_child exit_watcher;
    ev_io mpi_watcher, link_reader, link_writer;
    ev_timer deadline;
    struct stream *streams[2];
    struct packet *unsent;
    bool is_linked, has_cards, is_finalized, is_leaving, is_told;
    bool was_debugged; /* at the last look */
    int64_t spared_until;
    int core_dump_signal;
    bool has_exit_kind;
    enum exit_kind exit_kind; /* decided before the exit, if that is so */
    struct child *prev, *next;
};

static inline pid_t child_program_pid(const struct child *child)
{
    return child->mpi_pid ? child->mpi_pid : child->pid;
}

struct agent {
    struct wire wire;
    struct host_setup setup;
    uint64_t host;
    int64_t epoch;
    struct local_world *worlds;
    struct child *children;
    void (*emptied)(void); /* called when the last child has gone */
};
extern struct agent agent;

static inline void agent_send(struct wire_message message, const void *payload, size_t bytes)
{
    wire_send(&agent.wire, message, payload, bytes);
}
