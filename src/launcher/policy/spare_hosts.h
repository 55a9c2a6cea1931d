/* Finds a host for a rank that is started again after its own host was lost. */
#pragma once

#include "launcher/policy/job.h"

/* Returns where a rank that ran on `former` is to run now, and counts it as used there. That is `former` if
 * it is not lost. Otherwise the ranks of one lost host go together to one spare. With no spare left each goes
 * to the host that is least full, and the user is warned once for the lost host. NULL if every host is lost.
 */
struct host *spare_hosts_place_rank(struct job *job, struct host *former);
