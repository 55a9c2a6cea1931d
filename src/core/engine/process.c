#include "core/engine/process.h"

#include "base/hash_table.h"
#include "base/memory.h"
#include "core/engine/engine_state.h"
#include "core/engine/process_tombstone.h"
#include "core/runtime/error_detail.h"

#include <inttypes.h>
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <utlist.h>

struct process *process_find(struct engine *engine, struct process_id id)
{
    struct process *process;
    HASH_FIND(hh, engine->processes, &id, sizeof id, process);
    return process;
}

static bool is_of_own_world(const struct engine *engine, struct process_id id)
{
    return id.world == engine->setup.self.id.world;
}

static bool is_in_directory(const struct engine *engine, struct process_id id)
{
    return engine->directory && is_of_own_world(engine, id) && id.rank < engine->setup.world_size;
}

struct process *process_get(struct engine *engine, struct process_id id)
{
    struct process *process = process_find(engine, id);
    if (!process) {
        struct process_end end = process_end_of(engine, id);
        process = memory_allocate(sizeof *process);
        *process = (struct process){
            .engine = engine, .contact.id = id, .termination = end.cause, .termination_order = end.order};
        if (is_in_directory(engine, id))
            engine->directory->describe(process);
        HASH_ADD(hh, engine->processes, contact.id, sizeof id, process);
    }
    return process_retain(process);
}

struct process *process_keep(struct engine *engine, struct process_id id)
{
    struct process *process = process_get(engine, id);
    if (process->is_kept)
        process->references--;
    process->is_kept = true;
    return process;
}

void process_table_set_directory(struct engine *engine, const struct process_directory *directory)
{
    engine->directory = directory;
    for (struct process *process = engine->processes; process; process = process->hh.next)
        if (is_in_directory(engine, process->contact.id))
            directory->describe(process);
}

struct process_end process_end_of(const struct engine *engine, struct process_id id)
{
    struct process_end end = tombstone_find(&engine->tombstones, id);
    if (end.cause == TERMINATION_NONE && !process_id_equal(id, engine->setup.self.id))
        end.cause = engine->new_process_termination;
    return end;
}

uint64_t process_count_live(const struct engine *engine, struct process_id id, bool upwards)
{
    if (engine->new_process_termination != TERMINATION_NONE)
        return process_end_of(engine, id).cause == TERMINATION_NONE ? 1 : 0;
    return tombstone_distance(&engine->tombstones, id, upwards);
}

struct rank_span process_read_contact(struct engine *engine, struct process_id id, size_t offset,
                                      size_t bytes, void *field)
{
    if (is_in_directory(engine, id))
        return engine->directory->read_contact((uint32_t)id.rank, offset, bytes, field);
    const struct process *process = process_find(engine, id);
    if (process)
        memcpy(field, (const char *)&process->contact + offset, bytes);
    else
        memset(field, 0, bytes);
    return (struct rank_span){.first = (uint32_t)id.rank, .end = (uint32_t)id.rank + 1};
}

void process_set_contact(struct process *process, const struct contact *contact)
{
    /* A contact may come without the network address that an earlier one had. */
    struct fabric_address known = process->contact.fabric;
    process->contact = *contact;
    if (!contact->fabric.length)
        process->contact.fabric = known;
    process->reachable = true;
}

void process_release(struct process *process)
{
    if (--process->references)
        return;
    /* A server would otherwise remember every client that it has had. */
    if (process->termination == TERMINATION_FINALIZED &&
        !is_of_own_world(process->engine, process->contact.id))
        tombstone_remove(&process->engine->tombstones, process->contact.id);
    HASH_DEL(process->engine->processes, process);
    free(process);
}

int process_error(const struct process *process)
{
    return termination_error_class(process->termination);
}

int process_explain(const struct process *process)
{
    static const char *const texts[] = {[PROCESS_LIVE] = "cannot be reached",
                                        [PROCESS_FAILED] = "has failed",
                                        [PROCESS_LEFT] = "has quit or was aborted",
                                        [PROCESS_FINALIZED] = "has called MPI_Finalize"};
    int error = process_error(process);
    return error_detail(error, "%s %s", process_name(process), texts[process_state(process)]);
}

const char *process_name(const struct process *process)
{
    enum { TEXT_COUNT = 4, TEXT_BYTES = 48 };
    static THREAD_LOCAL char texts[TEXT_COUNT][TEXT_BYTES];
    static THREAD_LOCAL unsigned turn;
    char *text = texts[turn++ % array_length(texts)];
    bool foreign = process->contact.id.world != process->engine->self->contact.id.world;
    snprintf(text, sizeof texts[0], "rank %" PRIu64 "%s", process->contact.id.rank,
             foreign ? " of another world" : "");
    return text;
}

void process_watch(struct engine *engine, struct process_watcher *watcher)
{
    DL_APPEND(engine->watchers, watcher);
}

void process_unwatch(struct engine *engine, struct process_watcher *watcher)
{
    if (engine->next_watcher == watcher)
        engine->next_watcher = watcher->next;
    DL_DELETE(engine->watchers, watcher);
}

void process_notify_watchers(struct process *process)
{
    /* A callback may remove any watcher, so the next is kept where process_unwatch can correct it. */
    struct engine *engine = process->engine;
    for (struct process_watcher *watcher = engine->watchers; watcher; watcher = engine->next_watcher) {
        engine->next_watcher = watcher->next;
        watcher->ended(watcher, process);
    }
}

void process_table_begin_fence(struct engine *engine)
{
    engine->new_process_termination = TERMINATION_IN_SCOPE;
    if (engine->setup.world_size > 1) {
        engine->terminated_count++;
        engine->any_has_left = true;
    }
}

void process_table_notify_fence(struct engine *engine)
{
    for (struct process_watcher *watcher = engine->watchers; watcher; watcher = engine->next_watcher) {
        engine->next_watcher = watcher->next;
        if (watcher->all_ended)
            watcher->all_ended(watcher);
    }
}

int process_table_loss_error(struct engine *engine)
{
    if (engine->any_has_failed)
        return MPIX_ERR_PROC_FAILED;
    return engine->any_has_left ? MPI_ERR_PROC_ABORTED : MPI_SUCCESS;
}

void process_mark_terminated(struct process *process, enum termination_cause cause)
{
    struct engine *engine = process->engine;
    process->termination = cause;
    process->termination_order = ++engine->terminated_count;
    tombstone_add(&engine->tombstones, process->contact.id,
                  (struct process_end){.cause = cause, .order = process->termination_order});
    engine->any_has_failed |= termination_state(cause) == PROCESS_FAILED;
    engine->any_has_left |= termination_state(cause) == PROCESS_LEFT;
}

void process_table_clear(struct engine *engine)
{
    HASH_DESTROY_ALL(engine->processes, free);
    tombstones_clear(&engine->tombstones);
}

struct process *process_table_first(const struct engine *engine)
{
    return engine->processes;
}
