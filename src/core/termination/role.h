/* This process's part in a termination. It is decided once, atomically, among the threads that quit, abort or
 * learn of another's termination. Any thread, or a signal handler, may call these. */
#pragma once

#include <stdbool.h>

enum role { ROLE_NONE, ROLE_WINNER, ROLE_QUITTER, ROLE_ABORTER, ROLE_TERMINATED };

/* Call once, when the control plane has started. */
void role_enable(void);
/* False before that, and in the child of a fork, which must not act for its parent. */
bool role_is_enabled(void);

/* False if the process has a role already. */
bool role_take(enum role wanted);
/* For what even the winner of a claim may do or suffer. */
bool role_take_despite_claim(enum role wanted);

/* Whether this process has won a claim, and has not quit yet. */
bool role_is_winner(void);
bool role_is_quitter(void);
/* True while this process has no role, or has only won a claim. */
bool role_is_not_terminating(void);
