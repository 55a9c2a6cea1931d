/* A queue of posted receives or of unexpected messages, in which the oldest match is found in constant time.
 *
 * It is a plain list while searches end near its head, and builds an index when one does not. Entries are
 * embedded in their owners. Call from inside the gate. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct match_entry {
    int source, tag; /* wildcards only in a queue of receives */
    struct match_entry *prev, *next;
    struct match_places *places; /* NULL while the queue has no index */
};

struct match_queue {
    struct match_entry *head;
    struct match_index *index;
};

void match_append(struct match_queue *queue, struct match_entry *entry);
void match_remove(struct match_queue *queue, struct match_entry *entry);
/* The oldest receive that accepts this envelope, or NULL. */
struct match_entry *match_find_receive(struct match_queue *posted, int source, int tag);
/* The oldest message that this pattern accepts, or NULL. */
struct match_entry *match_find_message(struct match_queue *unexpected, int source, int tag);
