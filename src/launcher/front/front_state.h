/* What the parts of the front end share. Only its main thread uses this. */
#pragma once

#include "launcher/common/message_stream.h"
#include "launcher/policy/job.h"

/* The front end's handle on the agent of one host. */
struct agent_handle {
    uint32_t index; /* of the host */
    const struct host_entry *host;
    struct message_stream stream; /* unless the host is in the tree */
    struct agent_handle *next_with_stream;
    pid_t pid; /* of the agent, or of the command that starts it; 0 once that has exited, and for srun */
    ev_child exit_watcher;
    int srun_pidfd; /* -1 if srun has not started it */
    ev_io srun_watcher;
    bool shares_step; /* its srun has started other agents too */
    int local_socket; /* to an agent that was forked, until the stream takes it */
    bool is_added;    /* by a spawn. It connects back even if it runs on this machine */
    bool is_awaited;  /* it has yet to connect back */
    struct agent_bootstrap bootstrap;
};

/* As a message_stream_receiver. */
typedef void agent_receiver(struct agent_handle *agent, const struct agent_message *message,
                            const char *payload, size_t bytes);

struct front_state {
    struct job job;
    uint64_t job_id;
    int64_t epoch; /* when mpiexec started */
    uint32_t agent_count;
    struct agent_handle *agents; /* in the order of the job's hosts */
    struct agent_handle *first_with_stream;
    bool has_tree; /* it has more hosts than --agent-fan-out */
};
extern struct front_state front;

/* These leave out the agents that have not connected, or are lost. */
void front_send(struct agent_handle *agent, struct agent_message message, const void *payload, size_t bytes);
void front_broadcast(struct agent_message message, const void *payload, size_t bytes);
void front_send_to_all_agents(struct agent_message message);
/* Before this process stops: sends what is queued, unless an agent does not read. */
void front_flush_to_agents(void);
