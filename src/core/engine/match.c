/* The index has a bucket for each pattern. A receive lies in the bucket of its own pattern, and a message in
 * those of the patterns that accept it; the queue itself serves as the bucket of the double wildcard. */
#include "core/engine/match.h"

#include "base/memory.h"

#include <uthash.h>

enum { LONGEST_WALK = 48, MOST_PLACES = 3 };

struct pattern {
    int source, tag;
};

struct bucket {
    struct pattern pattern;
    struct place *places; /* oldest first */
    UT_hash_handle hh;
};

struct place {
    struct match_entry *entry;
    struct bucket *bucket;
    struct place *prev, *next;
};

struct match_places {
    uint64_t age;
    struct place at[];
};

struct match_index {
    struct bucket *buckets;
    bool of_messages;
    uint64_t clock;
};

static unsigned hash(struct pattern pattern)
{
    /* Neighbouring tags stay neighbours in the table, which keeps a long queue's searches in the cache. */
    return (unsigned)pattern.source * 0x9e3779b1U + (unsigned)pattern.tag +
           ((unsigned)pattern.tag >> 16) * 0x85ebca6bU;
}

static struct bucket *find_bucket(const struct match_index *index, struct pattern pattern)
{
    struct bucket *bucket;
    HASH_FIND_BYHASHVALUE(hh, index->buckets, &pattern, sizeof pattern, hash(pattern), bucket);
    return bucket;
}

static struct pattern widen(int source, int tag, int way)
{
    return (struct pattern){way & 1 ? MPI_ANY_SOURCE : source, way & 2 ? MPI_ANY_TAG : tag};
}

static int place_count(const struct match_index *index)
{
    return index->of_messages ? MOST_PLACES : 1;
}

void match_index_add(struct match_queue *queue, struct match_entry *entry)
{
    struct match_index *index = queue->index;
    entry->places = memory_allocate(sizeof *entry->places + place_count(index) * sizeof(struct place));
    entry->places->age = index->clock++;
    for (int way = 0; way < place_count(index); way++) {
        struct pattern pattern = widen(entry->source, entry->tag, way);
        struct bucket *bucket = find_bucket(index, pattern);
        if (!bucket) {
            bucket = memory_allocate(sizeof *bucket);
            *bucket = (struct bucket){.pattern = pattern};
            HASH_ADD_BYHASHVALUE(hh, index->buckets, pattern, sizeof pattern, hash(pattern), bucket);
        }
        struct place *place = &entry->places->at[way];
        *place = (struct place){.entry = entry, .bucket = bucket};
        DL_APPEND(bucket->places, place);
    }
}

void match_index_remove(struct match_queue *queue, struct match_entry *entry)
{
    struct match_index *index = queue->index;
    for (int way = 0; way < place_count(index); way++) {
        struct place *place = &entry->places->at[way];
        struct bucket *bucket = place->bucket;
        DL_DELETE(bucket->places, place);
        if (!bucket->places) {
            // NOLINTNEXTLINE(*NullDereference): the table holds this bucket
            HASH_DEL(index->buckets, bucket);
            free(bucket);
        }
    }
    free(entry->places);
    if (!queue->head) {
        free(index);
        queue->index = NULL;
    }
}

static void build_index(struct match_queue *queue, bool of_messages)
{
    queue->index = memory_allocate(sizeof *queue->index);
    *queue->index = (struct match_index){.of_messages = of_messages};
    for (struct match_entry *entry = queue->head; entry; entry = entry->next)
        match_index_add(queue, entry);
}

static struct match_entry *look_up(const struct match_index *index, int source, int tag)
{
    struct match_entry *oldest = NULL;
    for (int way = 0; way < (index->of_messages ? 1 : 4); way++) {
        struct bucket *bucket = find_bucket(index, widen(source, tag, way));
        if (bucket && (!oldest || bucket->places->entry->places->age < oldest->places->age))
            oldest = bucket->places->entry;
    }
    return oldest;
}

struct match_entry *match_search(struct match_queue *queue, bool of_messages, int source, int tag)
{
    int walked = 0;
    for (struct match_entry *entry = queue->head; !queue->index; entry = entry->next) {
        if (!entry || (of_messages ? match_accepts(source, tag, entry->source, entry->tag)
                                   : match_accepts(entry->source, entry->tag, source, tag)))
            return entry;
        if (++walked == LONGEST_WALK)
            build_index(queue, of_messages);
    }
    return look_up(queue->index, source, tag);
}
