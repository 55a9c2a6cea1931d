/* Decides what follows when a rank quits, aborts, exits or is lost with its host: whether that is a failure,
 * who is terminated with it, who is told, and what it means for the verdict. */
#pragma once

#include "launcher/policy/job.h"

/* A rank of this world has initialized, so those that have exited before doing so have failed after all. */
void rank_termination_on_first_init(struct job *job, struct world *world);
/* A LINK_LEAVING. */
void rank_termination_on_leaving(struct job *job, struct rank *rank, const struct link_message *message,
                                 const char *scope, size_t scope_bytes);
/* A LINK_TERMINATED_BY_PEER for a termination of every connected process. */
void rank_termination_on_terminated_by_peer(struct job *job, const struct rank *rank,
                                            const struct link_message *message);
/* The rank has connected to another world. It is told who is gone there, or is terminated with it. */
void rank_termination_on_connected(struct job *job, const struct rank *rank, const struct world *other);
/* `detail` is the text of AGENT_EXITED. These three may free worlds. */
void rank_termination_on_exit(struct job *job, struct rank *rank, struct exit_report report,
                              const char *detail);
void rank_termination_on_host_lost(struct job *job, struct host *host, const char *why);
void rank_termination_on_output_held(struct job *job, struct host *host, bool is_held);

/* The rank has exited with this status, and other ranks have started a further MPI program. */
void rank_termination_on_missed_program(struct job *job, struct rank *rank, int status);
