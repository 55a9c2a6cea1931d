/* Opens and closes the message engine, and gives it the news of who has ended. The engine never decides that
 * by itself. Call with the global lock held. */
#pragma once

#include "core/engine/process.h"

struct engine_setup {
    struct contact self; /* without the fabric address */
    uint32_t world_size;
    bool shared_memory;  /* false: processes on this host are reached through the fabric too */
    bool oversubscribed; /* the host has more ranks than processors */
    /* The channel to a process that is not known to have ended has closed. Its operations wait until
     * engine_end_process is called, so the callee must see to it that one of the two processes ends. */
    void (*channel_lost)(struct process *process);
};

/* Sets process_self and listens for the processes of this host. Returns an explained MPI error. */
int engine_open(const struct engine_setup *setup);
/* Listens on the fabric too, and puts the address into process_self's contact. Harmless when repeated with
 * the same address. */
int engine_open_fabric(const char *listen_address);

/* Drains what the process had sent (over the fabric, unless it is fenced: declared failed while it may still
 * run), then sets its state, fails what needs it, and tells the watchers. The first news of a process stands.
 */
void engine_end_process(struct process *process, enum process_state state, bool fenced);

/* This process has entered the wait in MPI_Finalize and will start nothing more; peers that ask are told so.
 */
void engine_begin_finalize(void);
/* True if every frame for this process (NULL: for any) has left. */
bool engine_is_flushed(struct process *process);
/* Closes the channels to a live process by mutual consent, after both have stopped talking. */
void engine_disconnect(struct process *process);
/* For a process that is about to end: waits until the hosts of its live peers have all that it has sent, but
 * no longer than the quit grace. */
void engine_flush(void);
/* For a quitter: closes every channel, and counts every other process as left. */
void engine_leave(void);
/* Between MPI_Finalize and a later session the engine rests, and no thread of it runs. */
void engine_rest(void);
void engine_resume(void);

/* Whether a transport that is open here leads to it. */
bool engine_can_reach(const struct contact *contact);
bool engine_shares_memory_with(const struct process *process);
/* Whether all that was sent to it so far is certain to arrive before the news of this process's end. */
bool engine_is_sure_to_deliver(const struct process *process);
/* Whether the channel to it has closed. */
bool engine_has_lost(const struct process *process);
/* The first error with which a channel has closed, such as "the connection to rank 1: Connection refused", or
 * NULL. Any thread may call this. */
const char *engine_connection_problem(void);

/* The peers of the transfers that are under way, each once, with NULL for a wildcard. Returns how many. */
size_t engine_list_awaited(const struct process **awaited, size_t room);

/* For diagnosing a stalled wait. True if the process is in MPI_Finalize and all that it sent before has
 * arrived. Otherwise asks it to say so when it gets there, which wakes the waiter. */
bool engine_is_finalizing(struct process *process);
/* The explained error of a wait that is hopeless because this process is finalizing. */
int engine_explain_finalizing(const struct process *process);
