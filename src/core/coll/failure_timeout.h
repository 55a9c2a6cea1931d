/* Fails the collectives of a communicator a short time after one of its members has failed.
 *
 * A member that gets an error may turn to recovery, while another goes on to the next collective and waits
 * for it. So a failure has to end all collectives of its communicators. The delay lets those finish in which
 * the failed process had already done its part. Call with the global lock held. */
#pragma once

/* From now on, every failure starts the timeout. */
void coll_watch_processes(void);
/* For a collective that begins after the failure. Harmless if the timeout is running. */
void coll_start_failure_timeout(void);
