/* The process management interface: all that a rank asks of its launcher, or reports to it, whichever
 * launcher that is. pmi_ops.h is the side that faces the implementations.
 *
 * A report that the launcher has no use for does nothing, and so does each before pmi_connect. Where the rank
 * must make up for what a launcher does not do, it asks pmi_features. Errors are explained. */
#pragma once

#include "base/address_table.h"
#include "base/blocked_report.h"
#include "base/process_span.h"
#include "base/termination.h"
#include "base/tracepoint.h"
#include "core/pmi/launch_info.h"

#include <stddef.h>
#include <sys/types.h>

/* What the launcher does for its ranks. */
struct pmi_features {
    bool gives_verdict;       /* it tells the user why the job has terminated, so the ranks need not */
    bool reports_deaths;      /* of the processes of its job, through on_death */
    bool settles_partitions;  /* it decides on pmi_accuse, so the ranks need no majority */
    bool enforces_quit_grace; /* it kills a quitter that takes too long */
    bool relays_faults;       /* it carries out injected faults on hosts, and calls on_fault_news */
    bool restarts_job;        /* under --on-failure restart */
    bool detects_deadlocks;
    bool keeps_event_log;
    bool starts_replacements;
    bool keeps_names;  /* for MPI_Publish_name */
    bool keeps_memory; /* that of pmi_open_kept_memory outlives the rank */
};

/* Any thread may call this. */
const struct pmi_features *pmi_features(void);

/* Whether the environment names a launcher. It may be asked before pmi_connect. */
bool pmi_has_launcher(void);

/* Start-up, in this order, each once and with the global lock held. */

/* Finds the launcher, and fills in launch_info. */
int pmi_connect(void);

enum { PMI_VOTE_NUMBERS = 64 };

/* Only if the world may span hosts, and then collective over it. Replaces each number by the least that any
 * rank gave in its place. */
int pmi_vote(uint32_t numbers[PMI_VOTE_NUMBERS]);

/* Collective over the world. Gives a table of every rank's address, which lasts for good. That of a rank that
 * has died is zeros, and on_death follows. */
int pmi_exchange_addresses(const struct link_process_address *own, const struct address_table **table);

struct fault_news;

/* What a launcher may send unasked. They run on the service thread, without the global lock. */
struct pmi_handlers {
    /* This process must terminate, unless it is leaving already. With `everyone`, so must all that are
     * connected to it. */
    void (*on_terminate)(const struct termination *termination, bool everyone);
    /* `termination->origin` is gone, and this process goes on. */
    void (*on_death)(const struct termination *termination);
    /* Another rank of this world has called pmi_forward_revocation. */
    void (*on_revocation)(uint64_t context, struct process_id author);
    /* An injected fault has fired, anywhere in the job, or is to fire here. */
    void (*on_fault_news)(const struct fault_news *news);
    /* The launcher wants pmi_report_call at once, also while the application computes. */
    void (*on_call_query)(void);
    /* The job has got this signal of --warn-signal. */
    void (*on_warning)(int signal);
    /* The launcher wants pmi_report_still_blocked, if the last pmi_report_blocked holds. */
    void (*on_blocked_query)(int round);
    /* It must not return. */
    void (*on_launcher_lost)(void);
};

/* Call once the service thread's event loop is open. The handlers are copied. */
int pmi_listen(const struct pmi_handlers *handlers);

/* Reports. Any thread may make them, with or without the global lock, and none allocates memory. */

/* MPI and every session are finalized, so an exit is no failure. */
void pmi_report_finalized(bool has_passed_barrier);
/* A session has been opened after that. */
void pmi_report_reinitialized(void);
/* This process has decided to quit or to abort, and takes `scope` with it: with a `count` of 0, every
 * connected process. Report it before any gossip. */
void pmi_report_leaving(enum termination_cause cause, int status, const struct process_span *scope,
                        size_t count);
/* It is terminated by another process or by the launcher, so its exit status will not count. Report it before
 * the termination handler runs. */
void pmi_report_terminated(const struct termination *termination, bool everyone);
/* It has won MPIX_Quit_claim, and so goes on although a termination has it in its scope. */
void pmi_report_spared(void);
/* The others go on without this process, which exits. pmi_explain has said why. */
void pmi_report_expelled(void);
/* This spawned process cannot connect to its parent. If the parent has terminated, the launcher kills it. */
void pmi_report_no_parent(void);
/* Which call this process is in and whom it waits for, as text. */
void pmi_report_call(const char *text);
/* Only with detects_deadlocks. The first is false if the report is too long to be sent. */
bool pmi_report_blocked(const struct blocked_report *report);
void pmi_report_unblocked(void);
void pmi_report_still_blocked(int round);
/* A checkpoint has come to count that is not the same as the one before. */
void pmi_report_checkpoint(void);
/* For the event log. */
void pmi_report_event(const struct event *event);
void pmi_report_named_event(const struct event *event, const char *name);
/* The injected fault with this index has fired here, in the call or at the tracepoint `where`. */
void pmi_report_fault(int index, const char *where);
/* This process runs again after the freeze of that fault. */
void pmi_report_thaw(int index);

enum pmi_connection {
    PMI_DISCONNECTED,
    PMI_CONNECTED,
    PMI_DISCONNECTING, /* no longer connected, but still to be told of that world's exits, as orderly ones */
};

/* The launcher passes terminations and deaths on between the worlds that are connected. */
void pmi_report_connection(uint64_t world, enum pmi_connection state);

/* Asks the launcher to declare a silent process failed. Repeat it while the silence lasts. */
void pmi_accuse(struct process_id process);
/* Tells the launcher that this process has been held up, and answers heartbeats again. */
void pmi_report_resumed(void);
/* Only with launch_info->agent_has_world. Has the other ranks of this world told that the context is revoked.
 */
void pmi_forward_revocation(uint64_t context);

/* Gives the user one line on why this process terminates: in the verdict if there is one, else by pmi_print.
 */
void pmi_explain(const char *text);
/* Writes the line to the standard error stream. Unlike the rest, it is safe in the child of a fork. */
void pmi_print(const char *text);

/* Has the launcher kill the whole job, because a process that has gone silent will not exit by itself. It
 * does nothing under a launcher that settles partitions, which has done so unasked. Unlike a report, it may
 * allocate memory. */
void pmi_abort_job(int status);

/* Requests. Call with the global lock held. Each waits for its answer, and makes progress meanwhile. */

/* Returns once the launcher has taken in every earlier report. */
void pmi_flush_reports(void);

/* Only with keeps_names. Each is false if the launcher refuses: the name is published already, or is not.
 * Names and ports are shorter than MPI_MAX_PORT_NAME, which is the room that a lookup needs. */
bool pmi_publish_name(const char *name, const char *port);
bool pmi_unpublish_name(const char *name);
bool pmi_lookup_name(const char *name, char *port);

/* Gives the caller a descriptor of a memfd, which is empty at first. With keeps_memory it is the same for all
 * processes of this host that give the key, and lasts as long as the job and the host. Otherwise it is new.
 */
int pmi_open_kept_memory(uint32_t key, int *descriptor);

/* One command of a spawn. The pointers after `count` may be NULL. */
struct pmi_application {
    const char *program;
    int count;
    char *const *arguments;
    const char *hosts;
    const char *search_path;
    const char *working_directory; /* a relative one is below this process's */
    const char *initial_errhandler;
};

/* How to notice that the new world has terminated. One of the two is set. */
struct pmi_spawned {
    uint64_t world;     /* it is part of this job, so on_death tells of its processes */
    pid_t launcher_pid; /* it is a job of its own under this child process, which exits with it */
};

/* Starts a world, whose processes find `parent_port` in their launch_info. */
int pmi_spawn(const struct pmi_application *applications, int count, const char *parent_port,
              struct pmi_spawned *spawned);

/* Only with starts_replacements. The first is as pmi_spawn, for a world in which each rank runs the command
 * of one of these processes. The second has such a world killed in silence, and does not wait; it is for the
 * process that asked for the world, and for its ranks. */
int pmi_replace(const struct process_id *terminated, int count, const char *parent_port,
                struct pmi_spawned *spawned);
void pmi_discard_replacements(uint64_t world);
