#include "launcher/deterministic/schedule_file.h"

#include "base/deterministic/delay.h"
#include "base/deterministic/steps.h"
#include "base/memory.h"
#include "base/termination.h"
#include "launcher/common/fatal_error.h"
#include "launcher/common/text.h"

#include <errno.h>
#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#define FORMAT_NAME "exeunt-schedule"
#define MAX_DELAY (3600 * SECOND)
enum { SCHEDULE_VERSION = 1, DIGEST_DIGITS = 16 };

static const char *const kind_names[] = {
    [DELAY_CALL] = "call", [DELAY_MESSAGE] = "message", [DELAY_DATAGRAM] = "datagram", [DELAY_NEWS] = "news"};

static struct digest_check recorded_end;
static bool has_recorded_end;

static _Noreturn void reject(const char *path, const char *reason)
{
    startup_error(STATUS_USAGE, "cannot use the schedule %s: %s", path, reason);
}

static bool read_digest(const char *text, uint64_t *digest)
{
    *digest = strtoull(text, NULL, 16);
    return strlen(text) == DIGEST_DIGITS && strspn(text, "0123456789abcdef") == DIGEST_DIGITS;
}

static bool read_delay(json_t *entry, struct delay *delay)
{
    const char *name;
    json_int_t world, rank, count, duration;
    if (json_unpack(entry, "[sIIII!]", &name, &world, &rank, &count, &duration) != 0)
        return false;
    uint32_t kind = 0;
    while (kind < DELAY_KIND_COUNT && strcmp(name, kind_names[kind]) != 0)
        kind++;
    *delay = (struct delay){kind, (uint32_t)world, (uint64_t)rank, (uint64_t)count, duration};
    return kind < DELAY_KIND_COUNT && world >= 0 && world <= UINT32_MAX && rank >= 0 && count >= 1 &&
           duration >= 0 && duration <= MAX_DELAY;
}

static void load_delays(const char *path, json_t *list)
{
    if (!json_is_array(list))
        reject(path, "'delays' is not a list");
    size_t count = json_array_size(list);
    struct delay *delays = memory_zeroed(count + 1, sizeof *delays);
    for (size_t i = 0; i < count; i++)
        if (!read_delay(json_array_get(list, i), &delays[i]))
            reject(path, text_format("delay %zu is not [KIND, WORLD, RANK, COUNT, NANOSECONDS], with a count "
                                     "from 1 and at most an hour",
                                     i + 1));
    if (!delay_take_from(delays, count))
        reject(path, "two of its delays are for the same choice");
    free(delays);
}

static void load_checks(const char *path, json_t *schedule, json_t *list)
{
    if (!json_is_array(list) || json_array_size(list) > CHECK_LIMIT)
        reject(path, "'checks' is not a list as mpiexec writes it");
    json_int_t step, last_step = 0;
    const char *digest;
    for (size_t i = 0; i < json_array_size(list); i++, last_step = step) {
        struct digest_check *check = &shared_state->given_checks[shared_state->given_check_count++];
        if (json_unpack(json_array_get(list, i), "[Is!]", &step, &digest) != 0 || step <= last_step ||
            !read_digest(digest, &check->digest))
            reject(path,
                   text_format("check %zu is not [STEP, DIGEST] with a later step than the last", i + 1));
        check->step = (uint64_t)step;
    }
    if (json_unpack(schedule, "{s:I, s:s}", "steps", &step, "digest", &digest) != 0 ||
        !read_digest(digest, &recorded_end.digest))
        reject(path, "it has 'checks', but not 'steps' and 'digest'");
    recorded_end.step = (uint64_t)step;
    has_recorded_end = true;
}

static json_t *parse(const char *path)
{
    static const char byte_order_mark[] = "\xEF\xBB\xBF";
    FILE *file = fopen(path, "re");
    if (!file)
        reject(path, strerror(errno));
    int first = getc(file);
    for (const char *mark = byte_order_mark; *mark && first == (unsigned char)*mark; mark++)
        first = getc(file);
    if (ferror(file))
        reject(path, strerror(errno));
    ungetc(first, file);
    json_error_t error;
    json_t *schedule = json_loadf(file, JSON_REJECT_DUPLICATES, &error);
    fclose(file);
    if (!schedule) {
        text_make_printable(error.text);
        reject(path, text_format("line %d: %s", error.line, error.text));
    }
    return schedule;
}

void schedule_file_load(const char *path)
{
    json_t *schedule = parse(path);
    const char *format;
    json_int_t version;
    if (json_unpack(schedule, "{s:s, s:I}", "format", &format, "version", &version) != 0 ||
        strcmp(format, FORMAT_NAME) != 0)
        reject(path, "it is no file of --record-schedule");
    if (version != SCHEDULE_VERSION)
        reject(path, text_format("it has version %lld, and this mpiexec reads version %d", (long long)version,
                                 SCHEDULE_VERSION));
    load_delays(path, json_object_get(schedule, "delays"));
    json_t *checks = json_object_get(schedule, "checks");
    if (checks)
        load_checks(path, schedule, checks);
    json_decref(schedule);
}

void schedule_file_compare_end(void)
{
    if (!has_recorded_end || recorded_end.digest == shared_state->digest)
        return;
    uint32_t passed = shared_state->passed_check_count;
    char *how =
        text_format("after step %" PRIu64 ": it ends after %" PRIu64 " steps, and that did after %" PRIu64,
                    passed ? shared_state->given_checks[passed - 1].step : 0,
                    (uint64_t)shared_state->step_count, recorded_end.step);
    steps_report_divergence(how);
    free(how);
}

static json_t *pack_digest(uint64_t digest)
{
    return json_sprintf("%016" PRIx64, digest);
}

/* In the order in which they were chosen. */
static json_t *pack_delays(void)
{
    json_t *newest_first = json_array(), *list = json_array();
    for (const struct recorded_delay *record = shared_pointer(shared_state->recorded_delays); record;
         record = shared_pointer(record->earlier)) {
        const struct delay *delay = &record->delay;
        json_array_append_new(newest_first,
                              json_pack("[sIIII]", kind_names[delay->kind], (json_int_t)delay->world_serial,
                                        (json_int_t)delay->rank, (json_int_t)delay->count,
                                        (json_int_t)delay->duration));
    }
    for (size_t i = json_array_size(newest_first); i > 0; i--)
        json_array_append(list, json_array_get(newest_first, i - 1));
    json_decref(newest_first);
    return list;
}

static json_t *pack_counts(void)
{
    json_t *list = json_array();
    for (uint32_t i = 0; i < shared_state->process_count; i++) {
        const struct scheduled_process *process = &shared_state->processes[i];
        if (!process->is_rank)
            continue;
        json_t *entry = json_pack("[II]", (json_int_t)process->world_serial, (json_int_t)process->id.rank);
        for (int kind = 0; kind < DELAY_KIND_COUNT; kind++)
            json_array_append_new(entry, json_integer((json_int_t)process->choice_counts[kind]));
        json_array_append_new(list, entry);
    }
    return list;
}

static json_t *pack_checks(void)
{
    json_t *list = json_array();
    for (uint32_t i = 0; i < shared_state->check_count; i++)
        json_array_append_new(list, json_pack("[Io]", (json_int_t)shared_state->checks[i].step,
                                              pack_digest(shared_state->checks[i].digest)));
    return list;
}

bool schedule_file_write(FILE *file)
{
    json_t *schedule = json_pack("{s:s, s:i, s:I, s:o, s:o, s:o, s:o, s:o}", "format", FORMAT_NAME, "version",
                                 SCHEDULE_VERSION, "steps", (json_int_t)shared_state->step_count, "digest",
                                 pack_digest(shared_state->digest), "history", pack_digest(steps_history()),
                                 "delays", pack_delays(), "counts", pack_counts(), "checks", pack_checks());
    bool is_written = json_dumpf(schedule, file, JSON_COMPACT) == 0 && fputc('\n', file) != EOF;
    json_decref(schedule);
    return fclose(file) == 0 && is_written;
}
