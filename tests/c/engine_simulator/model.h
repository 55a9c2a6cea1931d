/* Starts random operations on the engines, and checks their results against MPI's rules. It knows nothing of
 * frames: a message is told from all others by its length.
 *
 * Each request lies with its buffer in pages of their own, which lose all access when it completes. */
#pragma once

#include <stdbool.h>

void model_create(void);
/* Call when every engine is closed. */
void model_destroy(void);

/* Each acts at an open rank. */
void model_send(int rank);
void model_receive(int rank);
void model_probe(int rank);
void model_cancel(int rank);
void model_abandon(int rank);
void model_send_active_message(int rank);
void model_register_handlers(int rank);

/* Call after each step. */
void model_check_step(void);

/* These are for the calm phase, in this order, each when nothing moves any more. */
void model_check_nothing_left_to_match(void);
void model_receive_the_rest(void);
void model_cancel_the_rest(void);
void model_check_outcome(void);

/* Call when the rank's engine has been closed. */
void model_check_all_complete(int rank);
