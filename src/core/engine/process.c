#include "core/engine/process.h"

#include "base/memory.h"
#include "core/engine/roster.h"
#include "core/engine/tombstone.h"
#include "core/runtime/error_detail.h"

#include <inttypes.h>
#include <mpi.h>
#include <stdio.h>
#include <utlist.h>

struct process *process_self;
uint64_t process_ended_count;

static struct process *processes;
static struct process_watcher *watchers, *next_watcher;
static enum process_state newcomer_state;
static bool any_has_failed, any_has_left;

struct process *process_find(struct process_id id)
{
    struct process *process;
    HASH_FIND(hh, processes, &id, sizeof id, process);
    return process;
}

struct process *process_get(struct process_id id)
{
    struct process *process = process_find(id);
    if (!process) {
        process = memory_allocate(sizeof *process);
        *process = (struct process){.contact.id = id, .state = newcomer_state};
        tombstone_restore(process);
        HASH_ADD(hh, processes, contact.id, sizeof id, process);
    }
    return process_retain(process);
}

void process_set_contact(struct process *process, const struct contact *contact)
{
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
    if (process->state == PROCESS_FAILED || process->state == PROCESS_LEFT)
        tombstone_add(process);
    HASH_DEL(processes, process);
    free(process);
}

int process_error(const struct process *process)
{
    if (process->state == PROCESS_FAILED)
        return MPIX_ERR_PROC_FAILED;
    return process->state == PROCESS_LEFT ? MPI_ERR_PROC_ABORTED : MPI_ERR_OTHER;
}

int process_explain(const struct process *process)
{
    static const char *const fates[] = {[PROCESS_LIVE] = "cannot be reached",
                                        [PROCESS_FAILED] = "has failed",
                                        [PROCESS_LEFT] = "has quit or was aborted",
                                        [PROCESS_FINALIZED] = "has called MPI_Finalize"};
    int error = process_error(process);
    return error_detail(error, "%s %s", process_name(process), fates[process->state]);
}

const char *process_name(const struct process *process)
{
    static THREAD_LOCAL char texts[4][48];
    static THREAD_LOCAL unsigned turn;
    char *text = texts[turn++ % array_length(texts)];
    bool foreign = process_self && process->contact.id.world != process_self->contact.id.world;
    snprintf(text, sizeof texts[0], "rank %" PRIu64 "%s", process->contact.id.rank,
             foreign ? " of another world" : "");
    return text;
}

void process_watch(struct process_watcher *watcher)
{
    DL_APPEND(watchers, watcher);
}

void process_unwatch(struct process_watcher *watcher)
{
    if (next_watcher == watcher)
        next_watcher = watcher->next;
    DL_DELETE(watchers, watcher);
}

void roster_mark_ended(struct process *process, enum process_state state)
{
    process->state = state;
    process->ended_order = ++process_ended_count;
    any_has_failed |= state == PROCESS_FAILED;
    any_has_left |= state == PROCESS_LEFT;
}

void roster_announce(struct process *process)
{
    for (struct process_watcher *watcher = watchers; watcher; watcher = next_watcher) {
        next_watcher = watcher->next;
        watcher->ended(watcher, process);
    }
}

struct process *roster_first(void)
{
    return processes;
}

void roster_set_newcomer_state(enum process_state state)
{
    newcomer_state = state;
}

int roster_loss(void)
{
    if (any_has_failed)
        return MPIX_ERR_PROC_FAILED;
    return any_has_left ? MPI_ERR_PROC_ABORTED : MPI_SUCCESS;
}
