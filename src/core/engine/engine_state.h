/* The state of one engine, with a section for each file that keeps some. The files of this folder have no
 * other, so a process can hold several engines. Outside the folder, only `progress`, `self` and
 * `terminated_count` may be used. */
#pragma once

#include "base/random_source_interface.h"
#include "core/engine/active_message.h"
#include "core/engine/context.h"
#include "core/engine/loopback.h"
#include "core/engine/process.h"
#include "core/engine/process_tombstone.h"
#include "core/progress/progress.h"
#include "core/runtime/free_list.h"

struct engine_setup {
    struct contact self; /* without the fabric address */
    uint32_t world_size;
    struct clock *clock;
    struct random_source *random_source;
    /* The channel to a process that is not known to have terminated has closed. Its operations wait until
     * engine_mark_terminated is called, so the callee must see to it that one of the two processes
     * terminates. */
    void (*channel_lost)(struct process *process);
    /* A channel to the process gets no answer. Call engine_note_polling if the process turns out to poll. */
    void (*channel_silent)(struct process *process);
};

struct engine {
    struct progress progress;
    struct engine_setup setup;
    struct process *self;
    /* It grows with each termination that becomes known. While it is 0, nobody need look for such members. */
    uint64_t terminated_count;

    /* process.c */
    struct process *processes;
    const struct process_directory *directory; /* may be NULL */
    struct process_watcher *watchers, *next_watcher;
    enum termination_cause new_process_termination; /* of the processes that are first named from now on */
    bool any_has_failed, any_has_left;
    struct tombstones tombstones;

    /* context.c */
    struct context *latest_context; /* that a message arrived for; never NULL */
    struct context no_context;      /* stands for none there */
    struct context *contexts;
    struct context *context_tombstones; /* oldest first */
    int context_tombstone_count;
    struct context_failure recent_failures[CONTEXT_RECENT_FAILURES];
    size_t failure_count;

    /* inflight.c */
    struct transfer **inflight;
    size_t inflight_capacity, inflight_count;
    uint32_t latest_transfer_id;

    /* peer.c */
    int64_t initial_credit;
    struct peer *busy_peers;

    /* unexpected_message.c */
    struct match_queue claimed;
    struct free_list small_messages;

    /* active_message.c */
    am_handler *am_handlers[AM_KINDS];

    /* slot_writer.c */
    struct slot_writer *slot_writer; /* NULL until a peer subscribes */

    /* slot_reader.c */
    struct slot_watch *slot_watches, *next_slot_watch;
    int64_t slot_wakes_settle_at;

    /* send.c */
    struct timer deregister_timer;

    /* finalize_query.c */
    bool is_finalizing;

    /* frame_dispatch.c. The text is written once and then published, since a terminating thread reads it. */
    char first_connection_error[256];
    _Atomic bool has_connection_error;

    struct loopback loopback;
};

static inline struct context *context_for_arrival(struct engine *engine, uint64_t id)
{
    return likely(engine->latest_context->id == id) ? engine->latest_context
                                                    : context_find_or_create(engine, id);
}
