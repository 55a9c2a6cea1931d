/* mpiexec in the simulator: its real policy, on the host of rank 0, and a stand-in for each host's agent.
 * Their connections lose nothing and keep the order, as TCP does, until a cut blocks them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Takes the job up to where every rank has initialized. */
void launcher_create(void);
void launcher_destroy(void);
void launcher_run_until(int64_t time);
int64_t launcher_next_time(void);

void launcher_accuse(uint32_t accuser, uint32_t accused);
/* The agent sees the rank exit, as its condition says. */
void launcher_note_exit(uint32_t rank);
/* The agent of the rank's host goes silent. */
void launcher_kill_agent(uint32_t rank);
/* When every rank has exited. `has_survivor`: some rank has finalized or quit. */
void launcher_check_verdict(bool has_survivor);
