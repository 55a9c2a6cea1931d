/* Whether MPI may be used. Initialization and finalization set it, with the global lock held; entry points
 * read it. */
#pragma once

enum phase {
    PHASE_ACTIVE, /* the world model or a session is initialized, or the process is quitting */
    PHASE_BEFORE_INIT,
    PHASE_FINALIZED,
};

extern _Atomic enum phase library_phase;
