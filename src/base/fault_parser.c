#include "base/fault_parser.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/name_suggestion.h"
#include "base/settings.h"
#include "base/signal_abbreviation.h"

#include <signal.h>
#include <sodium.h>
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
    KEYS
};
static const char *const keys[KEYS] = {
    [KEY_RANK] = "rank",           [KEY_AT] = "at",       [KEY_AFTER] = "after", [KEY_TIME] = "time",
    [KEY_FOLLOWING] = "following", [KEY_FOR] = "for",     [KEY_BY] = "by",       [KEY_NAME] = "name",
    [KEY_STATUS] = "status",       [KEY_TO] = "to",       [KEY_WITH] = "with",   [KEY_RANKS] = "ranks",
    [KEY_ATTEMPT] = "attempt",     [KEY_POINT] = "point",
};
#define BIT(key) (1u << (key))
#define BLANKS " \t\r\n"
/* Leaves room for sums of times. */
#define MAX_TIME (NEVER / 4)
enum { MAX_STATUS = 255 };

static const struct {
    const char *name;
    /* Sets of keys, beyond the rank and the trigger. One of the required must be given. */
    unsigned allowed;
    unsigned required;
    int default_number; /* the signal or the status */
} actions[FAULT_ACTIONS] = {
    [FAULT_KILL] = {.name = "kill", .default_number = SIGKILL},
    [FAULT_SIGNAL] = {.name = "signal", .allowed = BIT(KEY_NAME), .required = BIT(KEY_NAME)},
    [FAULT_EXIT] = {.name = "exit", .allowed = BIT(KEY_STATUS), .default_number = EXIT_FAILURE},
    [FAULT_ABORT] = {.name = "abort", .allowed = BIT(KEY_STATUS), .default_number = EXIT_FAILURE},
    [FAULT_QUIT] = {.name = "quit", .allowed = BIT(KEY_STATUS)},
    [FAULT_WARN] = {.name = "warn"},
    [FAULT_FREEZE] = {.name = "freeze", .allowed = BIT(KEY_FOR), .default_number = SIGSTOP},
    [FAULT_SLOW] = {.name = "slow", .allowed = BIT(KEY_FOR) | BIT(KEY_BY), .required = BIT(KEY_BY)},
    [FAULT_DROP] = {.name = "drop", .allowed = BIT(KEY_FOR)},
    [FAULT_DELAY] = {.name = "delay", .allowed = BIT(KEY_FOR) | BIT(KEY_BY), .required = BIT(KEY_BY)},
    [FAULT_CUT] = {.name = "cut",
                   .allowed = BIT(KEY_FOR) | BIT(KEY_TO) | BIT(KEY_WITH),
                   .required = BIT(KEY_TO) | BIT(KEY_WITH)},
    [FAULT_PARTITION] = {.name = "partition",
                         .allowed = BIT(KEY_FOR) | BIT(KEY_RANKS),
                         .required = BIT(KEY_RANKS)},
    [FAULT_KILL_HOST] = {.name = "kill-host"},
    [FAULT_KILL_LAUNCHER] = {.name = "kill-launcher"},
    [FAULT_FREEZE_LAUNCHER] = {.name = "freeze-launcher", .allowed = BIT(KEY_FOR)},
};

struct fault_reader {
    struct fault *fault;
    int index; /* of the fault, in the list */
    uint32_t world_size;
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
    struct suggestion suggestion = {.typed = typed};
    for (int i = 0; i < count; i++) {
        if (strcasecmp(typed, name_at(i)) == 0)
            return i;
        suggestion_consider(&suggestion, name_at(i));
    }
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

/* A hash of the seed and the position in the text, so that every process draws the same number. */
static int64_t draw(struct fault_reader *reader, int64_t min, int64_t max)
{
    char text[96];
    uint64_t digest[2];
    int length = snprintf(text, sizeof text, "%.60s/%d/%u", reader->seed, reader->index, reader->draws++);
    crypto_generichash((uint8_t *)digest, sizeof digest, (const uint8_t *)text, (size_t)length, NULL, 0);
    return min + (int64_t)(digest[0] % (uint64_t)(max - min + 1));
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
    if (place < 0 || (text && !read_drawn(reader, text, parse_number, 1, INT32_MAX - 1, &occurrence)))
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
    if (text && !read_drawn(reader, text, parse_number, 1, INT32_MAX - 1, &occurrence))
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

static bool read_value(struct fault_reader *reader, enum fault_key key, char *text)
{
    struct fault *fault = reader->fault;
    int64_t number = 0;
    int64_t range[2] = {0};
    bool is_read = false;
    switch (key) {
    case KEY_RANK:
        is_read = read_drawn(reader, text, parse_number, 0, reader->world_size - 1, &number);
        fault->rank = (uint32_t)number;
        return is_read;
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
    case KEY_FOR:
        return read_drawn(reader, text, duration_parse, 0, MAX_TIME, &fault->duration);
    case KEY_BY:
        return read_drawn(reader, text, duration_parse, 0, MAX_TIME, &fault->amount);
    case KEY_NAME:
        return read_signal(reader, text);
    case KEY_STATUS:
        is_read = read_drawn(reader, text, parse_number, 0, MAX_STATUS, &number);
        fault->number = (int)number;
        return is_read;
    case KEY_ATTEMPT:
        fault->attempts = strcasecmp(text, "every") == 0 ? FAULT_EVERY_ATTEMPT : FAULT_ONE_ATTEMPT;
        is_read = fault->attempts == FAULT_EVERY_ATTEMPT ||
                  read_drawn(reader, text, parse_number, 0, INT32_MAX - 1, &number);
        fault->restart_count = (uint32_t)number;
        return is_read;
    default: /* to=, with= and ranks= */
        is_read = read_range(reader, text, parse_number, 0, reader->world_size - 1, range);
        fault->first = (uint32_t)range[0];
        fault->end = (uint32_t)range[1] + 1;
        fault->one_way = key == KEY_TO;
        return is_read;
    }
}

static bool check_keys(const struct fault_reader *reader)
{
    const unsigned places = BIT(KEY_AT) | BIT(KEY_AFTER) | BIT(KEY_POINT);
    const unsigned times = BIT(KEY_TIME) | BIT(KEY_FOLLOWING);
    unsigned given = reader->given;
    unsigned required = actions[reader->fault->action].required;
    unsigned unwanted =
        given & ~(BIT(KEY_RANK) | BIT(KEY_ATTEMPT) | places | times | actions[reader->fault->action].allowed);
    if (unwanted)
        return refuse(reader, "%s takes no %s=", actions[reader->fault->action].name,
                      keys[__builtin_ctz(unwanted)]);
    if (required && !(given & required))
        return refuse(reader, "%s= is missing", keys[__builtin_ctz(required)]);
    enum fault_action action = reader->fault->action;
    bool needs_rank = action != FAULT_WARN && action != FAULT_PARTITION && action != FAULT_KILL_LAUNCHER &&
                      action != FAULT_FREEZE_LAUNCHER;
    if (needs_rank && !(given & BIT(KEY_RANK)))
        return refuse(reader, "rank= is missing");
    /* time= and following= together are one trigger: so long after the earlier fault. */
    int triggers = __builtin_popcount(given & places);
    if (given & times)
        triggers++;
    if (triggers != 1)
        return refuse(reader, "it needs one trigger: at=, after=, point=, time= or following=");
    return true;
}

static bool read_fault(struct fault_reader *reader, char *text)
{
    char *rest = NULL;
    int action = look_up(reader, "action", strtok_r(text, BLANKS, &rest), action_at, FAULT_ACTIONS);
    if (action < 0)
        return false;
    reader->fault->action = action;
    reader->fault->number = actions[action].default_number;
    for (char *value = strtok_r(NULL, BLANKS, &rest); value; value = strtok_r(NULL, BLANKS, &rest)) {
        int key = look_up(reader, "key", strsep(&value, "="), key_at, KEYS);
        if (key >= 0 && (!value || reader->given & BIT(key)))
            return refuse(reader, "%s= needs one value", keys[key]);
        if (key < 0 || !read_value(reader, key, value))
            return false;
        reader->given |= BIT(key);
    }
    return check_keys(reader);
}

bool faults_parse(const char *text, const char *seed, uint32_t world_size, struct fault_list *list,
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
            .fault = fault, .index = list->count, .world_size = world_size, .seed = seed, .problem = problem};
        list->count++;
        is_valid = read_fault(&reader, one);
    }
    free(copy);
    return is_valid;
}
