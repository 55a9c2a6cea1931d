/* Opens and closes the message engine, and tells it which processes have terminated. The engine never decides
 * that by itself. Call with the global lock held. */
#pragma once

#include "core/engine/engine_state.h"
#include "core/engine/finalize_query.h"
#include "core/engine/process.h"

/* The caller owns the structure, and keeps it in place. Returns an explained error. The engine has no thread
 * until progress_thread_start is called on its `progress`. */
int engine_open(struct engine *engine, const struct engine_setup *setup);
/* Takes a transport that was opened with frame_dispatch_events. A process is reached through the first that
 * can. */
void engine_add_transport(struct engine *engine, struct transport *transport);
/* Fails the transfers that are under way, closes the transports, and frees all, also the processes and
 * contexts that are still referenced. Frames that are not flushed may be lost. It may then be opened again.
 */
void engine_close(struct engine *engine);

/* Drains what the process had sent (over a network, unless the cause calls for a fence), then marks it as
 * terminated, fails what needs it, and notifies the watchers. Only the first call for a process has an
 * effect. */
void engine_mark_terminated(struct process *process, enum termination_cause cause);
/* The same with a fence, whatever the cause. */
void engine_fence_process(struct process *process, enum termination_cause cause);

/* This process has entered the wait in MPI_Finalize and will start nothing more; it answers finalize queries.
 */
void engine_begin_finalize(struct engine *engine);
/* True if every frame for this process has left. */
bool engine_is_flushed(struct process *process);
/* Closes the channels to a live process by an exchange of FRAME_DISCONNECT, after both have stopped sending.
 */
void engine_disconnect(struct process *process);
/* For a process that quits: closes every channel, and counts every other process as left. */
void engine_fence_all_peers(struct engine *engine);
/* Between MPI_Finalize and a later session the engine is suspended, and no thread of it runs. */
void engine_suspend(struct engine *engine);
void engine_resume(struct engine *engine);

/* Whether a transport that is open here leads to it. */
bool engine_can_reach(struct engine *engine, const struct contact *contact);
bool engine_shares_memory_with(const struct process *process);
/* Whether all that was sent to it so far is certain to arrive before it learns of this process's termination.
 */
bool engine_is_sure_to_deliver(const struct process *process);
/* The answer to the setup's channel_silent. */
void engine_note_polling(const struct process *process);
/* Whether the channel to it has closed. */
bool engine_has_lost_connection(const struct process *process);
/* The first error with which a channel has closed, such as "the connection to rank 1: Connection refused", or
 * NULL. Any thread may call this. */
const char *engine_first_connection_error(struct engine *engine);
