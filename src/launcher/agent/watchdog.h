/* Under --on-failure restart, a host that is lost must stop before its ranks start again elsewhere
 * (RESTART-7). An agent that is dead or frozen cannot see to that, so it runs as the child of a watchdog. The
 * watchdog adopts and kills every process of the host when the agent exits, when mpiexec closes the
 * connection, or when the lease runs out. It holds the connection too, so mpiexec sees its end only when they
 * are all dead. In the tree of agents the connection changes, so there it has only the lease to go by.
 *
 * Only the main thread may call these. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

/* How the watchdog knows that mpiexec's host is within reach: by one or the other. */
struct watchdog_lease {
    int connection;                      /* or -1 */
    const _Atomic int64_t *last_contact; /* in memory that a fork shares, or NULL */
};

/* Forks, and returns in the child, which is the agent from then on. Call before any thread or child is
 * started. The parent is the process that ssh or Slurm knows, so `on_signal` is told of the signals that it
 * gets. Returns 0 or an errno value. */
int watchdog_start(struct watchdog_lease lease, void (*on_signal)(int signal));
/* Kills this process's descendants with no grace, removes what they had registered, and exits. */
_Noreturn void watchdog_stop_host(void);
