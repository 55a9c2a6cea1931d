#include "base/fault_parser.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/name_suggestion.h"
#include "base/settings.h"
#include "base/signal_abbreviation.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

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
#define BIT(key) (1u << (key))
#define TARGET_KEYS (BIT(KEY_RANK) | BIT(KEY_HOST) | BIT(KEY_SPAWN) | BIT(KEY_REPLACEMENT) | BIT(KEY_ATTEMPT))
#define PLACE_KEYS (BIT(KEY_AT) | BIT(KEY_AFTER) | BIT(KEY_POINT))
#define SERIES_KEYS (BIT(KEY_EVERY) | BIT(KEY_MTBF) | BIT(KEY_TRACE))
#define TRIGGER_KEYS                                                                                   \
    (PLACE_KEYS | SERIES_KEYS | BIT(KEY_TIME) | BIT(KEY_FOLLOWING) | BIT(KEY_SHAPE) | BIT(KEY_SPEED) | \
     BIT(KEY_COUNT))
#define PEER_KEYS (BIT(KEY_TO) | BIT(KEY_WITH) | BIT(KEY_RANKS))
#define NETWORK_KEYS (BIT(KEY_FOR) | BIT(KEY_MESSAGES))
#define BLANKS " \t\r\n"
/* Leaves room for sums of times. */
#define MAX_TIME (NEVER / 4)
enum { MAX_STATUS = 255, MAX_NUMBER = INT32_MAX - 1 };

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

static const struct {
    const char *name;
    int number;
} file_errors[] = {{"EIO", EIO},     {"ENOSPC", ENOSPC}, {"EDQUOT", EDQUOT}, {"EACCES", EACCES},
                   {"EPERM", EPERM}, {"EROFS", EROFS},   {"ENOENT", ENOENT}, {"EEXIST", EEXIST},
                   {"EBUSY", EBUSY}, {"ESTALE", ESTALE}, {"EFBIG", EFBIG}};

/* By their set of fault_messages, less 1. */
static const char *const message_kinds[] = {"control", "application", "all"};

struct fault_reader {
    struct fault *fault;
    int index; /* of the fault, in the list */
    struct fault_bounds bounds;
    const char *seed;
    unsigned draws; /* of random numbers, so far */
    unsigned given; /* the set of keys */
    char *problem;
};

const char *fault_action_name(enum fault_action action)
{
    return actions[action].name;
}

static PRINTF_LIKE(2) bool refuse(const struct fault_reader *reader, const char *format, ...)
{
    int used = snprintf(reader->problem, FAULT_PROBLEM_BYTES, "bad fault '%.80s': ", reader->fault->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reader->problem + used, FAULT_PROBLEM_BYTES - (size_t)used, format, arguments);
    va_end(arguments);
    return false;
}

/* The index of the name, or -1 after a refusal. */
static int look_up(const struct fault_reader *reader, const char *what, const char *typed,
                   const char *(*name_at)(int), int count)
{
    for (int i = 0; i < count; i++)
        if (strcasecmp(typed, name_at(i)) == 0)
            return i;
    struct suggestion suggestion = {.typed = typed};
    for (int i = 0; i < count; i++)
        suggestion_consider(&suggestion, name_at(i));
    if (suggestion.nearest)
        refuse(reader, "unknown %s '%.40s'; did you mean %s?", what, typed, suggestion.nearest);
    else
        refuse(reader, "unknown %s '%.40s'; see mpiexec(1)", what, typed);
    return -1;
}

static const char *action_at(int index)
{
    return actions[index].name;
}

static const char *key_at(int index)
{
    return keys[index];
}

/* The MPI functions, and after them the protocol points. */
static const char *place_at(int index)
{
    return index < CALL_COUNT ? call_name(index) : point_name(index - CALL_COUNT);
}

static const char *signal_at(int index)
{
    return signal_abbreviation(index + 1);
}

static const char *file_error_at(int index)
{
    return file_errors[index].name;
}

static const char *message_kind_at(int index)
{
    return message_kinds[index];
}

static bool has(const struct fault_reader *reader, unsigned key_set)
{
    return reader->given & key_set;
}

static int64_t draw(struct fault_reader *reader, int64_t min, int64_t max)
{
    uint64_t number = fault_random(reader->seed, reader->index, "", reader->draws++);
    return min + (int64_t)(number % (uint64_t)(max - min + 1));
}

static bool parse_number(const char *text, int64_t *number)
{
    char *end = NULL;
    *number = strtoll(text, &end, 10);
    return end != text && !*end && *number > INT32_MIN && *number < INT32_MAX;
}

/* "A" or "A..B", each read by `parse` and within the bounds. */
static bool read_range(struct fault_reader *reader, char *text, bool (*parse)(const char *, int64_t *),
                       int64_t min, int64_t max, int64_t range[2])
{
    char *dots = strstr(text, "..");
    if (dots)
        *dots = '\0';
    bool is_valid =
        parse(text, &range[0]) && parse(dots ? dots + 2 : text, &range[1]) && range[0] <= range[1];
    if (dots)
        *dots = '.';
    if (is_valid && range[0] >= min && range[1] <= max)
        return true;
    if (parse == duration_parse)
        return refuse(reader, "'%.40s' is not a time such as 500ms or 1s..2s", text);
    return refuse(reader, "'%.40s' is not a number from %lld to %lld", text, (long long)min, (long long)max);
}

static bool read_drawn(struct fault_reader *reader, char *text, bool (*parse)(const char *, int64_t *),
                       int64_t min, int64_t max, int64_t *value)
{
    int64_t range[2] = {min, max};
    bool is_whole_range = parse == parse_number && strcasecmp(text, "random") == 0;
    if (!is_whole_range && !read_range(reader, text, parse, min, max, range))
        return false;
    *value = draw(reader, range[0], range[1]);
    return true;
}

static bool read_place(struct fault_reader *reader, char *text, bool after)
{
    struct fault *fault = reader->fault;
    int64_t occurrence = 1;
    const char *name = strsep(&text, ":");
    int place = after ? look_up(reader, "function", name, place_at, CALL_COUNT)
                      : look_up(reader, "function or point", name, place_at, CALL_COUNT + POINT_COUNT);
    if (place < 0 || (text && !read_drawn(reader, text, parse_number, 1, MAX_NUMBER, &occurrence)))
        return false;
    if (place >= CALL_COUNT) {
        fault->trigger = TRIGGER_POINT;
        fault->place = place - CALL_COUNT;
    } else {
        fault->trigger = after ? TRIGGER_AFTER_CALL : TRIGGER_BEFORE_CALL;
        fault->place = place;
    }
    fault->occurrence = (uint64_t)occurrence;
    return true;
}

static bool read_program_point(struct fault_reader *reader, char *text)
{
    struct fault *fault = reader->fault;
    int64_t occurrence = 1;
    const char *name = strsep(&text, ":");
    if (!program_point_is_valid(name))
        return refuse(reader, PROGRAM_POINT_RULE);
    if (text && !read_drawn(reader, text, parse_number, 1, MAX_NUMBER, &occurrence))
        return false;
    fault->trigger = TRIGGER_PROGRAM_POINT;
    snprintf(fault->point, sizeof fault->point, "%s", name);
    fault->occurrence = (uint64_t)occurrence;
    return true;
}

static bool read_signal(struct fault_reader *reader, const char *text)
{
    if (strncasecmp(text, "SIG", strlen("SIG")) == 0)
        text += strlen("SIG");
    int index = look_up(reader, "signal", text, signal_at, SIGSYS);
    reader->fault->number = index + 1;
    return index >= 0;
}

/* A decimal number from `min` to `max`. It is read as seconds, since strtod follows the application's locale.
 */
static bool read_decimal(const struct fault_reader *reader, const char *text, double min, double max,
                         double *value)
{
    int64_t nanoseconds = 0;
    bool is_number = !text[strspn(text, "0123456789.")] && duration_parse(text, &nanoseconds);
    *value = (double)nanoseconds / SECOND;
    return (is_number && *value >= min && *value <= max) ||
           refuse(reader, "'%.40s' is not a number from %g to %g", text, min, max);
}

static bool copy_word(const struct fault_reader *reader, const char *text, char *copy, size_t room)
{
    if (!text[0] || strlen(text) >= room)
        return refuse(reader, "'%.40s' is not a name of 1 to %zu bytes", text, room - 1);
    snprintf(copy, room, "%s", text);
    return true;
}

/* Targets */

/* The size of a spawned world is not known yet. */
static int64_t last_rank(const struct fault_reader *reader)
{
    return has(reader, BIT(KEY_SPAWN)) ? MAX_NUMBER : reader->bounds.rank_count - 1;
}

/* A series keeps the range, from which mpiexec picks at each firing. */
static bool read_target_range(struct fault_reader *reader, char *text, int64_t max)
{
    int64_t range[2] = {0, max};
    bool is_random = strcasecmp(text, "random") == 0;
    if (!is_random && !read_range(reader, text, parse_number, 0, max, range))
        return false;
    if (!fault_is_series(reader->fault)) {
        if (is_random && has(reader, BIT(KEY_SPAWN)))
            return refuse(reader, "the size of a spawned world is not known; give a range such as rank=0..3");
        range[0] = range[1] = draw(reader, range[0], range[1]);
    }
    reader->fault->target.range = (struct fault_range){(uint32_t)range[0], (uint32_t)range[1] + 1};
    return true;
}

static bool read_host(struct fault_reader *reader, char *text)
{
    struct fault_target *target = &reader->fault->target;
    target->is_host = true;
    /* An address has single dots. */
    bool is_numbers = !text[strspn(text, "0123456789.")] && (!strchr(text, '.') || strstr(text, ".."));
    if (is_numbers || strcasecmp(text, "random") == 0)
        return read_target_range(reader, text, reader->bounds.host_count - 1);
    return copy_word(reader, text, target->host_name, sizeof target->host_name);
}

static bool read_target_value(struct fault_reader *reader, enum fault_key key, char *text)
{
    struct fault *fault = reader->fault;
    bool is_every = strcasecmp(text, "every") == 0;
    int64_t number = 0;
    bool is_read = false;
    switch (key) {
    case KEY_RANK:
        return read_target_range(reader, text, last_rank(reader));
    case KEY_HOST:
        return read_host(reader, text);
    case KEY_SPAWN:
        is_read = read_drawn(reader, text, parse_number, 1, MAX_NUMBER, &number);
        fault->target.spawn = (uint32_t)number;
        return is_read;
    case KEY_REPLACEMENT:
        is_read = is_every || read_drawn(reader, text, parse_number, 0, MAX_NUMBER, &number);
        fault->target.generation = is_every ? GENERATION_EVERY_REPLACEMENT : (int32_t)number;
        return is_read;
    default: /* attempt= */
        fault->attempts = is_every ? FAULT_EVERY_ATTEMPT : FAULT_ONE_ATTEMPT;
        is_read = is_every || read_drawn(reader, text, parse_number, 0, MAX_NUMBER, &number);
        fault->restart_count = (uint32_t)number;
        return is_read;
    }
}

/* Triggers */

static bool read_period(struct fault_reader *reader, char *text)
{
    struct fault *fault = reader->fault;
    if (!fault_is_series(fault))
        return read_drawn(reader, text, parse_number, 1, MAX_NUMBER, &fault->period);
    if (!read_drawn(reader, text, duration_parse, 0, MAX_TIME, &fault->period))
        return false;
    return fault->period >= MILLISECOND || refuse(reader, "the time between firings must be at least 1ms");
}

static bool read_trigger_value(struct fault_reader *reader, enum fault_key key, char *text)
{
    struct fault *fault = reader->fault;
    int64_t number = 0;
    bool is_read = false;
    switch (key) {
    case KEY_AT:
    case KEY_AFTER:
        return read_place(reader, text, key == KEY_AFTER);
    case KEY_POINT:
        return read_program_point(reader, text);
    case KEY_FOLLOWING:
        if (reader->index == 0)
            return refuse(reader, "no fault comes before it");
        is_read = read_drawn(reader, text, parse_number, 1, reader->index, &number);
        fault->trigger = TRIGGER_FAULT;
        fault->place = (int)number - 1;
        return is_read;
    case KEY_TIME:
        return read_drawn(reader, text, duration_parse, 0, MAX_TIME, &fault->time);
    case KEY_EVERY:
    case KEY_MTBF:
        return read_period(reader, text);
    case KEY_SHAPE:
        return read_decimal(reader, text, FAULT_MIN_SHAPE, FAULT_MAX_SHAPE, &fault->shape);
    case KEY_TRACE:
        return copy_word(reader, text, fault->trace, sizeof fault->trace);
    case KEY_SPEED:
        return read_decimal(reader, text, 0.1, 1e8, &fault->speed);
    default: /* count= */
        is_read = read_drawn(reader, text, parse_number, 1, MAX_NUMBER, &number);
        fault->max_firings = (uint64_t)number;
        return is_read;
    }
}

/* Actions */

static bool read_action_value(struct fault_reader *reader, enum fault_key key, char *text)
{
    struct fault *fault = reader->fault;
    int64_t number = 0;
    int64_t range[2] = {0};
    bool is_read = false;
    switch (key) {
    case KEY_FOR:
        return read_drawn(reader, text, duration_parse, 0, MAX_TIME, &fault->duration);
    case KEY_BY:
        return read_drawn(reader, text, duration_parse, 0, MAX_TIME, &fault->amount);
    case KEY_BIT:
        return read_drawn(reader, text, parse_number, 0, MAX_NUMBER, &fault->amount);
    case KEY_NAME:
        return read_signal(reader, text);
    case KEY_STATUS:
        is_read = read_drawn(reader, text, parse_number, 0, MAX_STATUS, &number);
        fault->number = (int)number;
        return is_read;
    case KEY_ERROR:
        number = look_up(reader, "error", text, file_error_at, (int)array_length(file_errors));
        fault->number = number < 0 ? 0 : file_errors[number].number;
        return number >= 0;
    case KEY_MESSAGES:
        number = look_up(reader, "kind of messages", text, message_kind_at, (int)array_length(message_kinds));
        fault->messages = (unsigned)(number + 1);
        return number >= 0;
    default: /* to=, with= and ranks= */
        is_read = read_range(reader, text, parse_number, 0, last_rank(reader), range);
        fault->peers = (struct fault_range){(uint32_t)range[0], (uint32_t)range[1] + 1};
        fault->one_way = key == KEY_TO;
        return is_read;
    }
}

/* Whole faults */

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
        if (has(reader, BIT(dependents[i].key)) && !has(reader, dependents[i].needs))
            return refuse(reader, "%s= needs %s=", keys[dependents[i].key],
                          keys[__builtin_ctz(dependents[i].needs)]);
    for (size_t i = 0; i < array_length(opposites); i++)
        if (has(reader, BIT(opposites[i].key)) && has(reader, opposites[i].excludes))
            return refuse(reader, "%s= does not go with %s=", keys[opposites[i].key],
                          keys[__builtin_ctz(reader->given & opposites[i].excludes)]);
    return true;
}

static int count_triggers(const struct fault_reader *reader)
{
    int places = __builtin_popcount(reader->given & PLACE_KEYS);
    /* With a place, every= counts its passes. */
    int series = __builtin_popcount(reader->given & SERIES_KEYS & ~(places ? BIT(KEY_EVERY) : 0));
    /* time= delays a series, or a fault that follows another. */
    int delayable = series + has(reader, BIT(KEY_FOLLOWING));
    return places + (delayable ? delayable : has(reader, BIT(KEY_TIME)));
}

static bool check_keys(const struct fault_reader *reader)
{
    enum fault_action action = reader->fault->action;
    unsigned required = actions[action].required;
    unsigned unwanted = reader->given & ~(TARGET_KEYS | TRIGGER_KEYS | actions[action].allowed);
    if (unwanted)
        return refuse(reader, "%s takes no %s=", actions[action].name, keys[__builtin_ctz(unwanted)]);
    if (required && !has(reader, required))
        return refuse(reader, "%s= is missing", keys[__builtin_ctz(required)]);
    bool needs_target = action != FAULT_WARN && action != FAULT_PARTITION && action != FAULT_KILL_LAUNCHER &&
                        action != FAULT_FREEZE_LAUNCHER;
    if (needs_target && !has(reader, BIT(KEY_RANK) | BIT(KEY_HOST)))
        return refuse(reader, "rank= is missing");
    if (count_triggers(reader) != 1)
        return refuse(
            reader, "it needs one trigger: at=, after=, point=, time=, following=, every=, mtbf= or trace=");
    return check_key_pairs(reader);
}

/* What follows from the keys alone. Values are read afterwards, since their meaning depends on it. */
static void set_defaults(const struct fault_reader *reader)
{
    struct fault *fault = reader->fault;
    if (has(reader, BIT(KEY_MTBF)))
        fault->trigger = TRIGGER_MTBF;
    else if (has(reader, BIT(KEY_TRACE)))
        fault->trigger = TRIGGER_TRACE;
    else if (has(reader, BIT(KEY_EVERY)) && !has(reader, PLACE_KEYS))
        fault->trigger = TRIGGER_PERIOD;
    fault->target.range.end = 1;
    fault->target.generation = fault_is_series(fault) ? GENERATION_ANY : 0;
    fault->shape = fault->speed = 1;
    fault->max_firings = UINT64_MAX;
    fault->number = actions[fault->action].default_number;
    fault->amount = fault->action == FAULT_FLIP ? -1 : 0;
    fault->messages = actions[fault->action].allowed & BIT(KEY_MESSAGES) ? MESSAGES_CONTROL : 0;
}

static bool read_value(struct fault_reader *reader, enum fault_key key, char *text)
{
    if (BIT(key) & TARGET_KEYS)
        return read_target_value(reader, key, text);
    return BIT(key) & TRIGGER_KEYS ? read_trigger_value(reader, key, text)
                                   : read_action_value(reader, key, text);
}

static bool read_fault(struct fault_reader *reader, char *text)
{
    struct fault *fault = reader->fault;
    char *rest = NULL;
    int action = look_up(reader, "action", strtok_r(text, BLANKS, &rest), action_at, FAULT_ACTIONS);
    if (action < 0)
        return false;
    fault->action = action;
    struct {
        enum fault_key key;
        char *value;
    } words[KEYS];
    int word_count = 0;
    for (char *value = strtok_r(NULL, BLANKS, &rest); value; value = strtok_r(NULL, BLANKS, &rest)) {
        int key = look_up(reader, "key", strsep(&value, "="), key_at, KEYS);
        if (key < 0)
            return false;
        if (!value || has(reader, BIT(key)))
            return refuse(reader, "%s= needs one value", keys[key]);
        reader->given |= BIT(key);
        words[word_count].key = key;
        words[word_count++].value = value;
    }
    set_defaults(reader);
    for (int i = 0; i < word_count; i++)
        if (!read_value(reader, words[i].key, words[i].value))
            return false;
    if (fault->trigger == TRIGGER_PERIOD && !has(reader, BIT(KEY_TIME)))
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
