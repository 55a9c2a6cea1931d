/* The nodes of the Slurm job that mpiexec runs in, and what the job has asked for. A heterogeneous job has
 * several components, and any other job one. The module reads them once and keeps them. Only the main thread
 * may call these. */
#pragma once

#include "launcher/common/host_list.h"

enum { SLURM_NO_COMPONENT = -1 };

/* As allocation_add_hosts. */
char *slurm_allocation_add_hosts(struct host_list *hosts);
bool slurm_allocation_is_heterogeneous(void);
/* SLURM_NO_COMPONENT if the job has no node of that name. */
int slurm_allocation_component_of(const char *node);
unsigned slurm_allocation_count_nodes(int component);
/* Whether it has asked for GPUs by the task or as a sum, and not by the node. */
bool slurm_allocation_ties_gpus_to_tasks(int component);

/* Takes the job's requests, such as SLURM_GPUS, out of the environment. srun would apply them to the step of
 * the agents, which has one task on a node, and needs all that the job has there. */
void slurm_allocation_unset_requests(void);
/* Appends them as NAME=VALUE words, for the ranks of that node. */
void slurm_allocation_list_requests(const char *node, struct byte_buffer *words);
