#include "base/fault_parser.h"

#include "base/clock.h"
#include "base/fault_reader.h"
#include "base/fault_value.h"
#include "base/memory.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *const keys[KEYS] = {
    [KEY_RANK] = "rank",
    [KEY_AT] = "at",
    [KEY_AFTER] = "after",
    [KEY_TIME] = "time",
    [KEY_FOLLOWING] = "following",
    [KEY_FOR] = "for",
    [KEY_BY] = "by",
    [KEY_NAME] = "name",
    [KEY_STATUS] = "status",
    [KEY_TO] = "to",
    [KEY_WITH] = "with",
    [KEY_RANKS] = "ranks",
    [KEY_ATTEMPT] = "attempt",
    [KEY_POINT] = "point",
    [KEY_HOST] = "host",
    [KEY_SPAWN] = "spawn",
    [KEY_REPLACEMENT] = "replacement",
    [KEY_EVERY] = "every",
    [KEY_MTBF] = "mtbf",
    [KEY_SHAPE] = "shape",
    [KEY_TRACE] = "trace",
    [KEY_SPEED] = "speed",
    [KEY_COUNT] = "count",
    [KEY_MESSAGES] = "messages",
    [KEY_BIT] = "bit",
    [KEY_ERROR] = "error",
};
#define BLANKS " \t\r\n"

static const struct {
    const char *name;
    /* Sets of keys, beyond the target and the trigger. One of the required must be given. */
    unsigned allowed;
    unsigned required;
    int default_number; /* the signal, the status or the error */
} actions[FAULT_ACTIONS] = {
    [FAULT_KILL] = {.name = "kill", .default_number = SIGKILL},
    [FAULT_SIGNAL] = {.name = "signal", .allowed = BIT(KEY_NAME), .required = BIT(KEY_NAME)},
    [FAULT_EXIT] = {.name = "exit", .allowed = BIT(KEY_STATUS), .default_number = EXIT_FAILURE},
    [FAULT_ABORT] = {.name = "abort", .allowed = BIT(KEY_STATUS), .default_number = EXIT_FAILURE},
    [FAULT_QUIT] = {.name = "quit", .allowed = BIT(KEY_STATUS)},
    [FAULT_WARN] = {.name = "warn"},
    [FAULT_FREEZE] = {.name = "freeze", .allowed = BIT(KEY_FOR), .default_number = SIGSTOP},
    [FAULT_SLOW] = {.name = "slow", .allowed = BIT(KEY_FOR) | BIT(KEY_BY), .required = BIT(KEY_BY)},
    [FAULT_FLIP] = {.name = "flip", .allowed = BIT(KEY_BIT)},
    [FAULT_FILE_ERROR] = {.name = "file-error",
                          .allowed = BIT(KEY_FOR) | BIT(KEY_ERROR),
                          .default_number = EIO},
    [FAULT_DROP] = {.name = "drop", .allowed = NETWORK_KEYS},
    [FAULT_DELAY] = {.name = "delay",
                     .allowed = NETWORK_KEYS | BIT(KEY_BY) | BIT(KEY_TO),
                     .required = BIT(KEY_BY)},
    [FAULT_CUT] = {.name = "cut",
                   .allowed = NETWORK_KEYS | BIT(KEY_TO) | BIT(KEY_WITH),
                   .required = BIT(KEY_TO) | BIT(KEY_WITH)},
    [FAULT_PARTITION] = {.name = "partition",
                         .allowed = NETWORK_KEYS | BIT(KEY_RANKS),
                         .required = BIT(KEY_RANKS) | BIT(KEY_HOST)},
    [FAULT_KILL_HOST] = {.name = "kill-host"},
    [FAULT_KILL_LAUNCHER] = {.name = "kill-launcher"},
    [FAULT_FREEZE_LAUNCHER] = {.name = "freeze-launcher", .allowed = BIT(KEY_FOR)},
};

const char *fault_action_name(enum fault_action action)
{
    return actions[action].name;
}

static const char *action_at(int index)
{
    return actions[index].name;
}

static const char *key_at(int index)
{
    return keys[index];
}

static bool check_key_pairs(const struct fault_reader *reader)
{
    /* The first needs one of the second. */
    static const struct {
        enum fault_key key;
        unsigned needs;
    } dependents[] = {{KEY_SHAPE, BIT(KEY_MTBF)},
                      {KEY_SPEED, BIT(KEY_TRACE)},
                      {KEY_COUNT, SERIES_KEYS},
                      {KEY_SPAWN, BIT(KEY_RANK)},
                      {KEY_REPLACEMENT, BIT(KEY_RANK)}};
    static const struct {
        enum fault_key key;
        unsigned excludes;
    } opposites[] = {{KEY_HOST, BIT(KEY_RANK) | BIT(KEY_RANKS)}, {KEY_REPLACEMENT, PEER_KEYS}};
    for (size_t i = 0; i < array_length(dependents); i++)
        if (fault_reader_has(reader, BIT(dependents[i].key)) &&
            !fault_reader_has(reader, dependents[i].needs))
            return fault_reader_refuse(reader, "%s= needs %s=", keys[dependents[i].key],
                                       keys[__builtin_ctz(dependents[i].needs)]);
    for (size_t i = 0; i < array_length(opposites); i++)
        if (fault_reader_has(reader, BIT(opposites[i].key)) &&
            fault_reader_has(reader, opposites[i].excludes))
            return fault_reader_refuse(reader, "%s= does not go with %s=", keys[opposites[i].key],
                                       keys[__builtin_ctz(reader->given & opposites[i].excludes)]);
    return true;
}

static int count_triggers(const struct fault_reader *reader)
{
    int places = __builtin_popcount(reader->given & PLACE_KEYS);
    /* With a place, every= counts its passes. */
    int series = __builtin_popcount(reader->given & SERIES_KEYS & ~(places ? BIT(KEY_EVERY) : 0));
    /* time= delays a series, or a fault that follows another. */
    int delayable = series + fault_reader_has(reader, BIT(KEY_FOLLOWING));
    return places + (delayable ? delayable : fault_reader_has(reader, BIT(KEY_TIME)));
}

static bool check_keys(const struct fault_reader *reader)
{
    enum fault_action action = reader->fault->action;
    unsigned required = actions[action].required;
    unsigned unwanted = reader->given & ~(TARGET_KEYS | TRIGGER_KEYS | actions[action].allowed);
    if (unwanted)
        return fault_reader_refuse(reader, "%s takes no %s=", actions[action].name,
                                   keys[__builtin_ctz(unwanted)]);
    if (required && !fault_reader_has(reader, required))
        return fault_reader_refuse(reader, "%s= is missing", keys[__builtin_ctz(required)]);
    bool needs_target = action != FAULT_WARN && action != FAULT_PARTITION && action != FAULT_KILL_LAUNCHER &&
                        action != FAULT_FREEZE_LAUNCHER;
    if (needs_target && !fault_reader_has(reader, BIT(KEY_RANK) | BIT(KEY_HOST)))
        return fault_reader_refuse(reader, "rank= is missing");
    if (count_triggers(reader) != 1)
        return fault_reader_refuse(
            reader, "it needs one trigger: at=, after=, point=, time=, following=, every=, mtbf= or trace=");
    return check_key_pairs(reader);
}

/* What follows from the keys alone. Values are read afterwards, since their meaning depends on it. */
static void set_defaults(const struct fault_reader *reader)
{
    struct fault *fault = reader->fault;
    if (fault_reader_has(reader, BIT(KEY_MTBF)))
        fault->trigger = TRIGGER_MTBF;
    else if (fault_reader_has(reader, BIT(KEY_TRACE)))
        fault->trigger = TRIGGER_TRACE;
    else if (fault_reader_has(reader, BIT(KEY_EVERY)) && !fault_reader_has(reader, PLACE_KEYS))
        fault->trigger = TRIGGER_PERIOD;
    fault->target.range.end = 1;
    fault->target.generation = fault_is_series(fault) ? GENERATION_ANY : 0;
    fault->shape = fault->speed = 1;
    fault->max_firings = UINT64_MAX;
    fault->number = actions[fault->action].default_number;
    fault->amount = fault->action == FAULT_FLIP ? -1 : 0;
    fault->messages = actions[fault->action].allowed & BIT(KEY_MESSAGES) ? MESSAGES_CONTROL : 0;
}

static bool read_fault(struct fault_reader *reader, char *text)
{
    struct fault *fault = reader->fault;
    char *rest = NULL;
    int action =
        fault_reader_look_up(reader, "action", strtok_r(text, BLANKS, &rest), action_at, FAULT_ACTIONS);
    if (action < 0)
        return false;
    fault->action = action;
    struct {
        enum fault_key key;
        char *value;
    } words[KEYS];
    int word_count = 0;
    for (char *value = strtok_r(NULL, BLANKS, &rest); value; value = strtok_r(NULL, BLANKS, &rest)) {
        int key = fault_reader_look_up(reader, "key", strsep(&value, "="), key_at, KEYS);
        if (key < 0)
            return false;
        if (!value || fault_reader_has(reader, BIT(key)))
            return fault_reader_refuse(reader, "%s= needs one value", keys[key]);
        reader->given |= BIT(key);
        words[word_count].key = key;
        words[word_count++].value = value;
    }
    set_defaults(reader);
    for (int i = 0; i < word_count; i++)
        if (!fault_value_read(reader, words[i].key, words[i].value))
            return false;
    if (fault->trigger == TRIGGER_PERIOD && !fault_reader_has(reader, BIT(KEY_TIME)))
        fault->time = fault->period;
    return check_keys(reader);
}

bool faults_parse(const char *text, const char *seed, struct fault_bounds bounds, struct fault_list *list,
                  char *problem)
{
    char *copy = memory_copy_string(text);
    char *rest = copy;
    bool is_valid = true;
    for (list->count = 0; rest && is_valid;) {
        char *one = strsep(&rest, ";");
        one += strspn(one, BLANKS);
        if (!*one)
            continue;
        if (list->count == FAULT_LIMIT) {
            snprintf(problem, FAULT_PROBLEM_BYTES, "there are more than %d faults", FAULT_LIMIT);
            is_valid = false;
            break;
        }
        struct fault *fault = &list->faults[list->count];
        *fault = (struct fault){.trigger = TRIGGER_TIME, .duration = NEVER};
        snprintf(fault->text, sizeof fault->text, "%s", one);
        struct fault_reader reader = {
            .fault = fault, .index = list->count, .bounds = bounds, .seed = seed, .problem = problem};
        list->count++;
        is_valid = read_fault(&reader, one);
    }
    free(copy);
    return is_valid;
}
