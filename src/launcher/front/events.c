#include "launcher/front/events.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/mpi_function_list.h"
#include "launcher/common/system.h"
#include "launcher/front/console.h"

#include <errno.h>

enum { EVENTS_VERSION = 1 };

static FILE *log_file;

/* Each line is flushed, so that the log outlives a front end that is killed. */
void events_write_at(int64_t time, const struct rank *rank, const char *event, json_t *fields)
{
    json_t *line = json_pack("{s:f, s:s}", "time", (double)time * 1e-9, "event", event);
    if (rank)
        json_object_update_new(
            line, json_pack("{s:i, s:i}", "world", rank->world->number, "rank", (int)rank->id.rank));
    json_object_update_new(line, fields);
    if (log_file && (json_dumpf(line, log_file, JSON_COMPACT | JSON_REAL_PRECISION(12)) != 0 ||
                     fputc('\n', log_file) == EOF || fflush(log_file) != 0)) {
        console_say("cannot write the event log: %s", limit_explain(errno, LIMIT_FILE_SIZE, 0).text);
        log_file = NULL;
    }
    json_decref(line);
}

void events_open(const char *path)
{
    if (!path[0])
        return;
    log_file = fopen(path, "we");
    if (!log_file)
        system_fail(STATUS_USAGE, "cannot write the event log %s: %s", path,
                    limit_explain(errno, LIMIT_DESCRIPTOR, 0).text);
    events_write_at(0, NULL, "log",
                    json_pack("{s:s, s:i}", "format", "exeunt-events", "version", EVENTS_VERSION));
}

json_t *events_text(const char *text)
{
    json_t *string = json_string(text);
    if (string)
        return string;
    char *plain = memory_copy_string(text);
    for (char *at = plain; *at; at++)
        *at = *at & 0x80 ? '?' : *at;
    string = json_string(plain);
    free(plain);
    return string;
}

void events_write(const struct rank *rank, const char *event, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    json_t *fields = json_vpack_ex(NULL, 0, format, arguments);
    va_end(arguments);
    events_write_at(clock_now() - job.epoch, rank, event, fields);
}

static void name_process(json_t *fields, const char *key, struct process_id id)
{
    const struct world *world = job_find_world(id.world);
    if (id.world)
        json_object_set_new(fields, key, json_pack("[i, i]", world ? (int)world->number : -1, (int)id.rank));
}

void events_relay(const struct rank *rank, const char *payload, size_t bytes)
{
    struct link_event report;
    if (bytes != sizeof report)
        return;
    memcpy(&report, payload, sizeof report);
    const struct event *event = &report.event;
    if (!event_name(event->kind))
        return;
    if (event->kind == EVENT_CALLED || event->kind == EVENT_PASSED) {
        bool is_call = event->kind == EVENT_CALLED;
        if (event->context < (is_call ? CALL_COUNT : POINT_COUNT))
            events_write_at(report.time, rank, event_name(event->kind),
                            json_pack("{s:s, s:I}", "name",
                                      is_call ? call_name(event->context) : point_name(event->context),
                                      "count", (json_int_t)event->value));
        return;
    }
    char context[20];
    snprintf(context, sizeof context, "%016llx", (unsigned long long)event->context);
    json_t *fields =
        json_pack("{s:I, s:s*}", "value", (json_int_t)event->value, "comm", event->context ? context : NULL);
    name_process(fields, "subject", event->subject);
    name_process(fields, "from", event->informant);
    events_write_at(report.time, rank, event_name(event->kind), fields);
}
