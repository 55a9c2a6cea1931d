#include "core/init/blocked_report_builder.h"

#include "base/memory.h"
#include "base/program_symbols.h"
#include "core/comm/comm.h"
#include "core/engine/frame_counts.h"
#include "core/engine/library_engine.h"
#include "core/engine/transfer.h"
#include "core/init/finalize_barrier.h"
#include "core/pmi/launch_info.h"
#include "core/progress/wait.h"
#include "core/runtime/global_lock.h"

#include <stdlib.h>
#include <string.h>

enum { FIRST_CAPACITY = 8 };

struct node_list {
    struct blocked_node *nodes;
    uint32_t count, capacity;
};

static void add_node(struct node_list *list, enum blocked_kind kind, int depth, struct process_id peer)
{
    if (list->count == list->capacity) {
        list->capacity = list->capacity ? 2 * list->capacity : FIRST_CAPACITY;
        list->nodes = memory_resize(list->nodes, list->capacity, sizeof *list->nodes);
    }
    list->nodes[list->count++] = (struct blocked_node){.kind = kind,
                                                       .depth = (uint32_t)depth,
                                                       .world = peer.world,
                                                       .first = (uint32_t)peer.rank,
                                                       .count = peer.world ? 1 : 0};
}

/* The application's communicator that has this context, or NULL. */
static const struct comm *find_comm(uint64_t context)
{
    for (const struct comm *comm = comm_all; comm; comm = comm->next)
        if (!comm->internal && (comm->id == context || comm_collective_id(comm->id) == context))
            return comm;
    return NULL;
}

static bool is_transfer(const struct wait_node *node)
{
    return node->kind == WAIT_MESSAGE || node->kind == WAIT_RECEIVE;
}

static void add_possible_senders(struct node_list *list, const struct comm *comm, int depth)
{
    add_node(list, BLOCKED_ANY_OF, depth, (struct process_id){0});
    for (int rank = 0; rank < comm->peers->size; rank++) {
        if (!group_member_is_live(comm->peers, rank))
            continue;
        struct process_id member = group_member_id(comm->peers, rank);
        struct blocked_node *last = &list->nodes[list->count - 1];
        if (last->world == member.world && last->first + last->count == member.rank)
            last->count++;
        else
            add_node(list, BLOCKED_SEND, depth + 1, member);
    }
}

/* Only the transfers on the application's communicators are taken at their word. Who releases a lock or an
 * agreement can change without a frame to this process: the lock passes on, or a member waits for another. */
static enum blocked_kind kind_of(const struct wait_node *node, const struct comm *comm)
{
    switch (node->kind) {
    case WAIT_ALL_OF:
        return BLOCKED_ALL_OF;
    case WAIT_ANY_OF:
        return BLOCKED_ANY_OF;
    case WAIT_MESSAGE:
    case WAIT_RECEIVE:
        if (!comm || !node->peer.world)
            return BLOCKED_ANY_RANK;
        if (node->context != comm->id)
            return BLOCKED_COLLECTIVE;
        return node->kind == WAIT_MESSAGE ? BLOCKED_SEND : BLOCKED_RECEIVE;
    case WAIT_PEER_CALL:
        if (node->peer.world)
            return BLOCKED_ANY_RANK;
        return finalize_barrier_is_entered() ? BLOCKED_FINALIZE : BLOCKED_UNKNOWN;
    default:
        return BLOCKED_UNKNOWN;
    }
}

static bool has_fatal_errors(const struct comm *comm)
{
    const struct errhandler *handler = comm->errors.handler;
    if (!handler)
        return errhandler_initial == MPI_ERRORS_ARE_FATAL;
    return handler == errhandler_predefined(MPI_ERRORS_ARE_FATAL);
}

/* Returns whether the application could go on after an error in one of the waits. */
static bool add_waits(struct node_list *list)
{
    /* It waits on the application's communicator, but raises its errors on MPI_FILE_NULL. */
    bool survives_errors = strcmp(global_lock.call, "MPI_File_open") == 0;
    struct wait_description description = {0};
    wait_describe_all(library_progress, &description);
    for (size_t i = 0; i < description.count; i++) {
        const struct wait_node *node = &description.nodes[i];
        const struct comm *comm = find_comm(node->context);
        enum blocked_kind kind = kind_of(node, comm);
        if (comm && is_transfer(node) && node->context == comm->id && !node->peer.world)
            add_possible_senders(list, comm, node->depth);
        else
            add_node(list, kind, node->depth, node->peer);
        bool is_operation = kind != BLOCKED_ALL_OF && kind != BLOCKED_ANY_OF && kind != BLOCKED_FINALIZE;
        if (is_operation && !(comm && has_fatal_errors(comm)))
            survives_errors = true;
    }
    wait_description_clear(&description);
    return survives_errors;
}

/* When a point-to-point transfer completes nothing follows from it, until the application has seen that. */
static void add_background_transfers(struct node_list *list)
{
    struct wait_description description = {0};
    transfers_describe(library_engine, &description);
    for (size_t i = 0; i < description.count; i++) {
        const struct wait_node *node = &description.nodes[i];
        const struct comm *comm = find_comm(node->context);
        if (!comm || node->context != comm->id)
            add_node(list, kind_of(node, comm), 0, node->peer);
    }
    wait_description_clear(&description);
}

static bool knows_other_job(void)
{
    const struct process *process = process_table_first(library_engine);
    for (; process; process = process->hh.next) {
        bool is_of_other_world = process->contact.id.world != launch_info->self.world;
        if (is_of_other_world && process->job != launch_info->job && process_is_live(process))
            return true;
    }
    return false;
}

struct blocked_report *blocked_report_build(void)
{
    static struct symbol_search quit_search = {.text = "MPIX_Quit"};
    struct node_list list = {0};
    struct blocked_report header = {.is_finalizing = finalize_barrier_is_entered(),
                                    .knows_other_job = knows_other_job(),
                                    .expects_quit = program_has_symbol(&quit_search)};
    header.survives_errors = add_waits(&list);
    header.wait_node_count = list.count;
    add_background_transfers(&list);
    header.node_count = list.count;
    struct blocked_peer *peers = frame_counts_list(library_engine, &header.peer_count);

    struct blocked_report *report = memory_allocate(blocked_report_bytes(&header));
    *report = header;
    for (uint32_t i = 0; i < list.count; i++)
        report->nodes[i] = list.nodes[i];
    memcpy(report->nodes + list.count, peers, header.peer_count * sizeof *peers);
    free(list.nodes);
    free(peers);
    return report;
}
