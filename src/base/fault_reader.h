/* What fault_parser.c and fault_value.c share while they read one fault: its keys, and how a mistake is
 * refused. The caller owns the reader and all that it points to. Any thread may call it. */
#pragma once

#include "base/compiler.h"
#include "base/fault_parser.h"

enum fault_key {
    KEY_RANK,
    KEY_AT,
    KEY_AFTER,
    KEY_TIME,
    KEY_FOLLOWING,
    KEY_FOR,
    KEY_BY,
    KEY_NAME,
    KEY_STATUS,
    KEY_TO,
    KEY_WITH,
    KEY_RANKS,
    KEY_ATTEMPT,
    KEY_POINT,
    KEY_HOST,
    KEY_SPAWN,
    KEY_REPLACEMENT,
    KEY_EVERY,
    KEY_MTBF,
    KEY_SHAPE,
    KEY_TRACE,
    KEY_SPEED,
    KEY_COUNT,
    KEY_MESSAGES,
    KEY_BIT,
    KEY_ERROR,
    KEYS
};

/* Sets of keys. */
#define BIT(key) (1u << (key))
#define TARGET_KEYS (BIT(KEY_RANK) | BIT(KEY_HOST) | BIT(KEY_SPAWN) | BIT(KEY_REPLACEMENT) | BIT(KEY_ATTEMPT))
#define PLACE_KEYS (BIT(KEY_AT) | BIT(KEY_AFTER) | BIT(KEY_POINT))
#define SERIES_KEYS (BIT(KEY_EVERY) | BIT(KEY_MTBF) | BIT(KEY_TRACE))
#define TRIGGER_KEYS                                                                                   \
    (PLACE_KEYS | SERIES_KEYS | BIT(KEY_TIME) | BIT(KEY_FOLLOWING) | BIT(KEY_SHAPE) | BIT(KEY_SPEED) | \
     BIT(KEY_COUNT))
#define PEER_KEYS (BIT(KEY_TO) | BIT(KEY_WITH) | BIT(KEY_RANKS))
#define NETWORK_KEYS (BIT(KEY_FOR) | BIT(KEY_MESSAGES))

struct fault_reader {
    struct fault *fault;
    int index; /* of the fault, in the list */
    struct fault_bounds bounds;
    const char *seed;
    unsigned draws; /* of random numbers, so far */
    unsigned given; /* the set of keys */
    char *problem;
};

static inline bool fault_reader_has(const struct fault_reader *reader, unsigned key_set)
{
    return reader->given & key_set;
}

/* Writes the reader's problem, and returns false. */
PRINTF_LIKE(2) bool fault_reader_refuse(const struct fault_reader *reader, const char *format, ...);
/* The index of the name, or -1 after a refusal. */
int fault_reader_look_up(const struct fault_reader *reader, const char *what, const char *typed,
                         const char *(*name_at)(int), int count);
