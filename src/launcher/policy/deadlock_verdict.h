/* Tells the user of a deadlock, and terminates the job unless --on-deadlock says otherwise. */
#pragma once

#include "launcher/policy/job.h"

/* The deadlocked ranks are those that the last wait_graph_reduce has left stuck. */
void deadlock_verdict_give(struct job *job);
