/* The index has a bucket for each pattern. A receive lies in the bucket of its own pattern, and a message in
 * those of the patterns that accept it; the queue itself serves as the bucket of the double wildcard. */
#include "core/engine/match.h"

#include "base/memory.h"

#include <uthash.h>

/* uthash doubles a table when one chain reaches this length, by default 10. Consecutive tags fill all chains
 * alike, so every search would walk most of that. */
#undef HASH_BKT_CAPACITY_THRESH
#define HASH_BKT_CAPACITY_THRESH 6U

enum { MAX_WALK = 48 }; /* a search that passes so many entries builds the index */
/* The four patterns that accept an envelope are numbered by the wildcards that they have. */
enum { WILD_SOURCE = 1, WILD_TAG = 2, PATTERN_COUNT = 4 };

struct match_pattern {
    int source, tag;
};

struct match_bucket {
    struct match_pattern pattern;
    struct match_listing *listings; /* oldest first */
    UT_hash_handle hh;
};

/* An entry's link in one bucket. */
struct match_listing {
    struct match_entry *entry;
    struct match_bucket *bucket;
    struct match_listing *prev, *next;
};

struct match_listings {
    uint64_t age;
    struct match_listing at[];
};

struct match_index {
    struct match_bucket *buckets;
    bool of_messages;
    uint64_t next_age;
};

static unsigned hash(struct match_pattern pattern)
{
    /* Neighboring tags stay neighbors in the table, which keeps a long queue's searches in the cache. */
    return (unsigned)pattern.source * 0x9e3779b1U + (unsigned)pattern.tag +
           ((unsigned)pattern.tag >> 16) * 0x85ebca6bU;
}

static struct match_bucket *find_bucket(const struct match_index *index, struct match_pattern pattern)
{
    struct match_bucket *bucket;
    HASH_FIND_BYHASHVALUE(hh, index->buckets, &pattern, sizeof pattern, hash(pattern), bucket);
    return bucket;
}

static struct match_pattern with_wildcards(int source, int tag, int wildcards)
{
    return (struct match_pattern){.source = wildcards & WILD_SOURCE ? MPI_ANY_SOURCE : source,
                                  .tag = wildcards & WILD_TAG ? MPI_ANY_TAG : tag};
}

static int listing_count(const struct match_index *index)
{
    return index->of_messages ? PATTERN_COUNT - 1 : 1;
}

void match_index_add(struct match_queue *queue, struct match_entry *entry)
{
    struct match_index *index = queue->index;
    entry->listings =
        memory_allocate(sizeof *entry->listings + listing_count(index) * sizeof(struct match_listing));
    entry->listings->age = index->next_age++;
    for (int wildcards = 0; wildcards < listing_count(index); wildcards++) {
        struct match_pattern pattern = with_wildcards(entry->source, entry->tag, wildcards);
        struct match_bucket *bucket = find_bucket(index, pattern);
        if (!bucket) {
            bucket = memory_allocate(sizeof *bucket);
            *bucket = (struct match_bucket){.pattern = pattern};
            HASH_ADD_BYHASHVALUE(hh, index->buckets, pattern, sizeof pattern, hash(pattern), bucket);
        }
        struct match_listing *listing = &entry->listings->at[wildcards];
        *listing = (struct match_listing){.entry = entry, .bucket = bucket};
        DL_APPEND(bucket->listings, listing);
    }
}

void match_index_remove(struct match_queue *queue, struct match_entry *entry)
{
    struct match_index *index = queue->index;
    for (int wildcards = 0; wildcards < listing_count(index); wildcards++) {
        struct match_listing *listing = &entry->listings->at[wildcards];
        struct match_bucket *bucket = listing->bucket;
        DL_DELETE(bucket->listings, listing);
        if (!bucket->listings) {
            // NOLINTNEXTLINE(*NullDereference): the table holds this bucket
            HASH_DEL(index->buckets, bucket);
            free(bucket);
        }
    }
    free(entry->listings);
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
    int patterns = index->of_messages ? 1 : PATTERN_COUNT;
    for (int wildcards = 0; wildcards < patterns; wildcards++) {
        struct match_bucket *bucket = find_bucket(index, with_wildcards(source, tag, wildcards));
        if (bucket && (!oldest || bucket->listings->entry->listings->age < oldest->listings->age))
            oldest = bucket->listings->entry;
    }
    return oldest;
}

struct match_entry *match_search(struct match_queue *queue, bool of_messages, int source, int tag)
{
    int walked = 0;
    for (struct match_entry *entry = queue->head; !queue->index; entry = entry->next) {
        if (!entry)
            return NULL;
        bool matches = of_messages ? match_accepts(source, tag, entry->source, entry->tag)
                                   : match_accepts(entry->source, entry->tag, source, tag);
        if (matches)
            return entry;
        if (++walked == MAX_WALK)
            build_index(queue, of_messages);
    }
    return look_up(queue->index, source, tag);
}
