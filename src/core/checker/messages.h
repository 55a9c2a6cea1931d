/* The checks of point-to-point messages (CHECK-4 to CHECK-6). Every send becomes synchronous, and the answer
 * that completes it carries the type signature of the receive. Call with the global lock held. */
#pragma once

/* Turns the checks on for every communicator that is made from now on. */
void checker_watch_messages(void);

/* Waits until every message of this process has been received, and reports one that never will be. */
void checker_await_receives(void);
