/* MPI programs that each rank runs one after the other, as in sh -c './pre; ./solve'. With
 * --successive-programs the ranks' second programs are the same world again, and so on. Without it, each is a
 * job of one rank. */
#pragma once

#include "launcher/policy/job.h"

/* The rank has called MPI_Init in a program that has `earlier_count` before it, which is not 0. */
void successive_programs_on_hello(struct job *job, struct rank *rank, unsigned earlier_count);

/* A later program of the rank runs as a job of its own. */
void successive_programs_on_singleton(struct job *job, const struct rank *rank);
