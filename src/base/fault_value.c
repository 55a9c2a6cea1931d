#include "base/fault_value.h"

#include "base/clock.h"
#include "base/duration.h"
#include "base/signal_abbreviation.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Leaves room for sums of times. */
#define MAX_TIME (NEVER / 4)
enum { MAX_STATUS = 255, MAX_NUMBER = INT32_MAX - 1 };

static const struct {
    const char *name;
    int number;
} file_errors[] = {{"EIO", EIO},     {"ENOSPC", ENOSPC}, {"EDQUOT", EDQUOT}, {"EACCES", EACCES},
                   {"EPERM", EPERM}, {"EROFS", EROFS},   {"ENOENT", ENOENT}, {"EEXIST", EEXIST},
                   {"EBUSY", EBUSY}, {"ESTALE", ESTALE}, {"EFBIG", EFBIG}};

/* By their set of fault_messages, less 1. */
static const char *const message_kinds[] = {"control", "application", "all"};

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
        return fault_reader_refuse(reader, "'%.40s' is not a time such as 500ms or 1s..2s", text);
    return fault_reader_refuse(reader, "'%.40s' is not a number from %lld to %lld", text, (long long)min,
                               (long long)max);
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
    int place =
        after ? fault_reader_look_up(reader, "function", name, place_at, CALL_COUNT)
              : fault_reader_look_up(reader, "function or point", name, place_at, CALL_COUNT + POINT_COUNT);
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
        return fault_reader_refuse(reader, PROGRAM_POINT_RULE);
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
    int index = fault_reader_look_up(reader, "signal", text, signal_at, SIGSYS);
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
           fault_reader_refuse(reader, "'%.40s' is not a number from %g to %g", text, min, max);
}

static bool copy_word(const struct fault_reader *reader, const char *text, char *copy, size_t room)
{
    if (!text[0] || strlen(text) >= room)
        return fault_reader_refuse(reader, "'%.40s' is not a name of 1 to %zu bytes", text, room - 1);
    snprintf(copy, room, "%s", text);
    return true;
}

/* Targets */

/* The size of a spawned world is not known yet. */
static int64_t last_rank(const struct fault_reader *reader)
{
    return fault_reader_has(reader, BIT(KEY_SPAWN)) ? MAX_NUMBER : reader->bounds.rank_count - 1;
}

/* A series keeps the range, from which mpiexec picks at each firing. */
static bool read_target_range(struct fault_reader *reader, char *text, int64_t max)
{
    int64_t range[2] = {0, max};
    bool is_random = strcasecmp(text, "random") == 0;
    if (!is_random && !read_range(reader, text, parse_number, 0, max, range))
        return false;
    if (!fault_is_series(reader->fault)) {
        if (is_random && fault_reader_has(reader, BIT(KEY_SPAWN)))
            return fault_reader_refuse(
                reader, "the size of a spawned world is not known; give a range such as rank=0..3");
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
    return fault->period >= MILLISECOND ||
           fault_reader_refuse(reader, "the time between firings must be at least 1ms");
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
            return fault_reader_refuse(reader, "no fault comes before it");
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
        number = fault_reader_look_up(reader, "error", text, file_error_at, (int)array_length(file_errors));
        fault->number = number < 0 ? 0 : file_errors[number].number;
        return number >= 0;
    case KEY_MESSAGES:
        number = fault_reader_look_up(reader, "kind of messages", text, message_kind_at,
                                      (int)array_length(message_kinds));
        fault->messages = (unsigned)(number + 1);
        return number >= 0;
    default: /* to=, with= and ranks= */
        is_read = read_range(reader, text, parse_number, 0, last_rank(reader), range);
        fault->peers = (struct fault_range){(uint32_t)range[0], (uint32_t)range[1] + 1};
        fault->one_way = key == KEY_TO;
        return is_read;
    }
}

bool fault_value_read(struct fault_reader *reader, enum fault_key key, char *text)
{
    if (BIT(key) & TARGET_KEYS)
        return read_target_value(reader, key, text);
    return BIT(key) & TRIGGER_KEYS ? read_trigger_value(reader, key, text)
                                   : read_action_value(reader, key, text);
}
