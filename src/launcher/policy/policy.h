/* All that mpiexec decides, as a state machine with no I/O, no clock and no globals. Messages from agents,
 * other events and the time go in here; messages to agents, lines for the user, log events and the verdict
 * come out through the job_driver. The front end drives it in mpiexec, and so does the simulator.
 *
 * The caller owns the structure. One thread at a time may call. After each call, call policy_tick no later
 * than policy_deadline. Hosts are named by their index in the setup's list.
 *
 * A new decision is a case for its message in policy.c, or a job_timer, and a file that handles it. */
#pragma once

#include "launcher/policy/job.h"

/* The plan must fit the hosts, which placement_choose_hosts can try. It is launched when all are ready. */
void policy_create(struct job *job, const struct job_setup *setup, int64_t now);
void policy_destroy(struct job *job);

int64_t policy_deadline(const struct job *job);
void policy_tick(struct job *job, int64_t now);

void policy_on_agent_connected(struct job *job, uint32_t host);
/* The host has lost its way through the tree of agents, or has asked for a new one. Its silence so far does
 * not count. This decides nothing, so the driver's functions may call it. */
void policy_on_route_changed(struct job *job, uint32_t host, int64_t now);
/* A frame has come through the tree that this host has sent or relayed. The same holds for it. */
void policy_on_host_heard(struct job *job, uint32_t host, int64_t now);
/* The message has passed agent_message_is_valid. The standard streams, and the ranks' log events and injected
 * faults, are not the policy's business, and are ignored. */
void policy_on_message(struct job *job, uint32_t host, const struct agent_message *message,
                       const char *payload, size_t bytes, int64_t now);
/* Its agent cannot be started, or the connection to it has broken. `why` follows the host's name in a line.
 */
void policy_on_host_lost(struct job *job, uint32_t host, const char *why, int64_t now);

/* mpiexec has got a signal that it forwards (base/job_signals.h). */
void policy_on_signal(struct job *job, int signal, int64_t now);
/* The user asks where the ranks are. `answer` is called later, and may read the job and its rank_table.h. */
void policy_on_where_request(struct job *job, void (*answer)(struct job *job), int64_t now);
/* The same for the Slurm step that only receives signals. */
void policy_on_step_signal(struct job *job, int signal, int64_t now);
/* The injected fault with this index has fired, which later attempts are told. */
void policy_on_fault_fired(struct job *job, int index);
/* The job has reached a limit that the caller keeps, which the line names. It ends as at its time limit. */
void policy_on_limit(struct job *job, const char *line, int64_t now);
/* Nobody reads the job's output any more. */
void policy_on_closed_output(struct job *job, int64_t now);
/* The first world's parent has exited: the process that ran this mpiexec for its MPI_Comm_spawn. */
void policy_on_outside_parent_exit(struct job *job, int64_t now);
