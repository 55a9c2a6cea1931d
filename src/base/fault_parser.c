#include "base/fault_parser.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/name_suggestion.h"
#include "base/settings.h"

#include <signal.h>
#include <sodium.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum key {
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
    KEYS
};
static const char *const keys[] = {"rank", "at",   "after",  "time", "following", "for",
                                   "by",   "name", "status", "to",   "with",      "ranks"};
#define BIT(key) (1u << (key))

static const struct {
    const char *name;
    unsigned allowed, required; /* keys, beyond the rank and the trigger; one of the required must be given */
} actions[] = {
    {"kill", 0, 0},
    {"signal", BIT(KEY_NAME), BIT(KEY_NAME)},
    {"exit", BIT(KEY_STATUS), 0},
    {"abort", BIT(KEY_STATUS), 0},
    {"quit", BIT(KEY_STATUS), 0},
    {"freeze", BIT(KEY_FOR), 0},
    {"slow", BIT(KEY_FOR) | BIT(KEY_BY), BIT(KEY_BY)},
    {"drop", BIT(KEY_FOR), 0},
    {"delay", BIT(KEY_FOR) | BIT(KEY_BY), BIT(KEY_BY)},
    {"cut", BIT(KEY_FOR) | BIT(KEY_TO) | BIT(KEY_WITH), BIT(KEY_TO) | BIT(KEY_WITH)},
    {"partition", BIT(KEY_FOR) | BIT(KEY_RANKS), BIT(KEY_RANKS)},
    {"kill-host", 0, 0},
    {"kill-launcher", 0, 0},
    {"freeze-launcher", BIT(KEY_FOR), 0},
};

struct reader {
    struct fault *fault;
    int index;
    uint32_t size;
    const char *seed;
    unsigned draws, given;
    char *problem;
};

const char *fault_action_name(enum fault_action action)
{
    return actions[action].name;
}

static PRINTF_LIKE(2) bool refuse(const struct reader *reader, const char *format, ...)
{
    int used = snprintf(reader->problem, FAULT_PROBLEM_BYTES, "bad fault '%.80s': ", reader->fault->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reader->problem + used, FAULT_PROBLEM_BYTES - (size_t)used, format, arguments);
    va_end(arguments);
    return false;
}

/* The index of the name, or -1 after a refusal. */
static int look_up(const struct reader *reader, const char *what, const char *typed,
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

static const char *place_at(int index)
{
    return index < CALL_COUNT ? call_name(index) : point_name(index - CALL_COUNT);
}

static const char *signal_at(int index)
{
    return sigabbrev_np(index + 1);
}

static int64_t draw(struct reader *reader, int64_t lowest, int64_t highest)
{
    char text[96];
    uint64_t digest[2];
    int length = snprintf(text, sizeof text, "%.60s/%d/%u", reader->seed, reader->index, reader->draws++);
    crypto_generichash((uint8_t *)digest, sizeof digest, (const uint8_t *)text, (size_t)length, NULL, 0);
    return lowest + (int64_t)(digest[0] % (uint64_t)(highest - lowest + 1));
}

static bool parse_number(const char *text, int64_t *number)
{
    char *end = NULL;
    *number = strtoll(text, &end, 10);
    return end != text && !*end && *number > INT32_MIN && *number < INT32_MAX;
}

/* "A" or "A..B", each read by `parse` and within the bounds. */
static bool read_range(struct reader *reader, char *text, bool (*parse)(const char *, int64_t *),
                       int64_t lowest, int64_t highest, int64_t range[2])
{
    char *dots = strstr(text, "..");
    if (dots)
        *dots = '\0';
    bool is_sound =
        parse(text, &range[0]) && parse(dots ? dots + 2 : text, &range[1]) && range[0] <= range[1];
    if (dots)
        *dots = '.';
    if (is_sound && range[0] >= lowest && range[1] <= highest)
        return true;
    if (parse == duration_parse)
        return refuse(reader, "'%.40s' is not a time such as 500ms or 1s..2s", text);
    return refuse(reader, "'%.40s' is not a number from %lld to %lld", text, (long long)lowest,
                  (long long)highest);
}

static bool read_drawn(struct reader *reader, char *text, bool (*parse)(const char *, int64_t *),
                       int64_t lowest, int64_t highest, int64_t *value)
{
    int64_t range[2] = {lowest, highest};
    if (!(parse == parse_number && strcasecmp(text, "random") == 0) &&
        !read_range(reader, text, parse, lowest, highest, range))
        return false;
    *value = draw(reader, range[0], range[1]);
    return true;
}

static bool read_place(struct reader *reader, char *text, bool after)
{
    struct fault *fault = reader->fault;
    int64_t occurrence = 1;
    const char *name = strsep(&text, ":");
    int place = look_up(reader, after ? "function" : "function or point", name, place_at,
                        CALL_COUNT + (after ? 0 : POINT_COUNT));
    if (place < 0 || (text && !read_drawn(reader, text, parse_number, 1, INT32_MAX - 1, &occurrence)))
        return false;
    fault->trigger = place >= CALL_COUNT ? TRIGGER_POINT : after ? TRIGGER_AFTER_CALL : TRIGGER_BEFORE_CALL;
    fault->place = place >= CALL_COUNT ? place - CALL_COUNT : place;
    fault->occurrence = (uint64_t)occurrence;
    return true;
}

static bool read_value(struct reader *reader, enum key key, char *text)
{
    struct fault *fault = reader->fault;
    int64_t number = 0, range[2] = {0};
    bool is_read = false;
    switch (key) {
    case KEY_RANK:
        is_read = read_drawn(reader, text, parse_number, 0, reader->size - 1, &number);
        fault->rank = (uint32_t)number;
        return is_read;
    case KEY_AT:
    case KEY_AFTER:
        return read_place(reader, text, key == KEY_AFTER);
    case KEY_FOLLOWING:
        if (reader->index == 0)
            return refuse(reader, "no fault comes before it");
        is_read = read_drawn(reader, text, parse_number, 1, reader->index, &number);
        fault->trigger = TRIGGER_FAULT;
        fault->place = (int)number - 1;
        return is_read;
    case KEY_TIME:
    case KEY_FOR:
    case KEY_BY:
        return read_drawn(reader, text, duration_parse, 0, NEVER / 4,
                          key == KEY_TIME  ? &fault->time
                          : key == KEY_FOR ? &fault->duration
                                           : &fault->amount);
    case KEY_NAME:
        fault->number =
            1 + look_up(reader, "signal", text + (strncasecmp(text, "SIG", 3) ? 0 : 3), signal_at, SIGSYS);
        return fault->number > 0;
    case KEY_STATUS:
        is_read = read_drawn(reader, text, parse_number, 0, 255, &number);
        fault->number = (int)number;
        return is_read;
    default:
        is_read = read_range(reader, text, parse_number, 0, reader->size - 1, range);
        fault->first = (uint32_t)range[0];
        fault->end = (uint32_t)range[1] + 1;
        fault->one_way = key == KEY_TO;
        return is_read;
    }
}

static bool check_keys(const struct reader *reader)
{
    const unsigned places = BIT(KEY_AT) | BIT(KEY_AFTER), times = BIT(KEY_TIME) | BIT(KEY_FOLLOWING);
    unsigned given = reader->given, required = actions[reader->fault->action].required;
    unsigned unwanted = given & ~(BIT(KEY_RANK) | places | times | actions[reader->fault->action].allowed);
    if (unwanted)
        return refuse(reader, "%s takes no %s=", actions[reader->fault->action].name,
                      keys[__builtin_ctz(unwanted)]);
    if (required && !(given & required))
        return refuse(reader, "%s= is missing", keys[__builtin_ctz(required)]);
    if (!(given & BIT(KEY_RANK)) && reader->fault->action != FAULT_PARTITION &&
        reader->fault->action < FAULT_KILL_LAUNCHER)
        return refuse(reader, "rank= is missing");
    if (__builtin_popcount(given & places) + !!(given & times) != 1)
        return refuse(reader, "it needs one trigger: at=, after=, time= or following=");
    return true;
}

static bool read_fault(struct reader *reader, char *text)
{
    const char *blanks = " \t\r\n";
    char *rest = NULL;
    int action = look_up(reader, "action", strtok_r(text, blanks, &rest), action_at, FAULT_ACTIONS);
    if (action < 0)
        return false;
    reader->fault->action = action;
    reader->fault->number = action == FAULT_KILL     ? SIGKILL
                            : action == FAULT_FREEZE ? SIGSTOP
                                                     : action == FAULT_EXIT || action == FAULT_ABORT;
    for (char *value; (value = strtok_r(NULL, blanks, &rest));) {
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
    char *copy = memory_copy_string(text), *rest = copy;
    bool is_sound = true;
    for (list->count = 0; rest && is_sound;) {
        char *one = strsep(&rest, ";");
        one += strspn(one, " \t\r\n");
        if (!*one)
            continue;
        if (list->count == FAULT_LIMIT) {
            snprintf(problem, FAULT_PROBLEM_BYTES, "there are more than %d faults", FAULT_LIMIT);
            is_sound = false;
            break;
        }
        struct fault *fault = &list->faults[list->count];
        *fault = (struct fault){.trigger = TRIGGER_TIME, .duration = NEVER};
        snprintf(fault->text, sizeof fault->text, "%s", one);
        is_sound = read_fault(&(struct reader){fault, list->count++, world_size, seed, 0, 0, problem}, one);
    }
    free(copy);
    return is_sound;
}
