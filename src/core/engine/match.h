/* A queue of posted receives or of unexpected messages, in which the oldest match is found in constant time.
 *
 * It is a plain list while searches end near its head, and builds an index when one does not. Entries are
 * embedded in their owners. Call with the global lock held. */
#pragma once

#include "base/compiler.h"

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <utlist.h>

struct match_entry {
    int source, tag; /* wildcards only in a queue of receives */
    struct match_entry *prev, *next;
    struct match_listings *listings; /* while the queue has an index */
};

struct match_queue {
    struct match_entry *head;
    struct match_index *index;
};

void match_index_add(struct match_queue *queue, struct match_entry *entry);
void match_index_remove(struct match_queue *queue, struct match_entry *entry);
struct match_entry *match_search(struct match_queue *queue, bool of_messages, int source, int tag);

static inline bool match_accepts(int wanted_source, int wanted_tag, int source, int tag)
{
    return (wanted_source == source || wanted_source == MPI_ANY_SOURCE) &&
           (wanted_tag == tag || wanted_tag == MPI_ANY_TAG);
}

static inline void match_append(struct match_queue *queue, struct match_entry *entry)
{
    DL_APPEND(queue->head, entry);
    if (unlikely(queue->index))
        match_index_add(queue, entry);
}

static inline void match_remove(struct match_queue *queue, struct match_entry *entry)
{
    DL_DELETE(queue->head, entry);
    if (unlikely(queue->index))
        match_index_remove(queue, entry);
}

/* The oldest receive that accepts this envelope, or NULL. */
static inline struct match_entry *match_find_receive(struct match_queue *posted, int source, int tag)
{
    struct match_entry *first = posted->head;
    if (likely(!first || match_accepts(first->source, first->tag, source, tag)))
        return first;
    return match_search(posted, false, source, tag);
}

/* The oldest message that this pattern accepts, or NULL. */
static inline struct match_entry *match_find_message(struct match_queue *unexpected, int source, int tag)
{
    struct match_entry *first = unexpected->head;
    if (likely(!first || match_accepts(source, tag, first->source, first->tag)))
        return first;
    return match_search(unexpected, true, source, tag);
}
