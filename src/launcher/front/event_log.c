#include "launcher/front/event_log.h"

#include "base/clock.h"
#include "base/memory.h"
#include "base/mpi_function_list.h"
#include "base/resource_limit.h"
#include "launcher/common/fatal_error.h"
#include "launcher/front/console_output.h"
#include "launcher/front/front_state.h"

#include <ctype.h>
#include <errno.h>

enum { EVENTS_VERSION = 1 };

static FILE *log_file;

/* Each line is flushed, so that the log outlives a front end that is killed. */
void event_log_write_at(int64_t time, const struct rank *rank, const char *event, json_t *fields)
{
    json_t *line = json_pack("{s:f, s:s}", "time", (double)time * 1e-9, "event", event);
    if (rank)
        json_object_update_new(
            line, json_pack("{s:i, s:i}", "world", rank->world->serial, "rank", (int)rank->id.rank));
    json_object_update_new(line, fields);
    if (log_file && (json_dumpf(line, log_file, JSON_COMPACT | JSON_REAL_PRECISION(12)) != 0 ||
                     fputc('\n', log_file) == EOF || fflush(log_file) != 0)) {
        console_print("cannot write the event log: %s", limit_explain(errno, LIMIT_FILE_SIZE, 0).text);
        log_file = NULL;
    }
    json_decref(line);
}

void event_log_open(const char *path, uint32_t world_size)
{
    if (!path[0])
        return;
    log_file = fopen(path, "we");
    if (!log_file)
        startup_error(STATUS_USAGE, "cannot write the event log %s: %s", path,
                      limit_explain(errno, LIMIT_DESCRIPTOR, 0).text);
    event_log_write_at(0, NULL, "log",
                       json_pack("{s:s, s:i, s:i, s:o, s:s}", "format", "exeunt-events", "version",
                                 EVENTS_VERSION, "ranks", (int)world_size, "seed",
                                 event_log_text(settings.seed), "policy",
                                 setting_text(setting_find("on-failure"))));
}

json_t *event_log_text(const char *text)
{
    json_t *string = json_string(text);
    if (string)
        return string;
    char *plain = memory_copy_string(text);
    for (char *at = plain; *at; at++)
        if (!isascii((unsigned char)*at))
            *at = '?';
    string = json_string(plain);
    free(plain);
    return string;
}

void event_log_write(const struct rank *rank, const char *event, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    json_t *fields = json_vpack_ex(NULL, 0, format, arguments);
    va_end(arguments);
    event_log_write_at(clock_now() - front.epoch, rank, event, fields);
}

static void write_stuck(const struct job_event *event)
{
    char *lines = memory_copy_string(event->state);
    char *rest = lines;
    json_t *state = event_log_text(strsep(&rest, "\n"));
    json_t *details = json_array();
    for (const char *line = strsep(&rest, "\n"); line; line = strsep(&rest, "\n"))
        json_array_append_new(details, event_log_text(line + strspn(line, " ")));
    free(lines);
    event_log_write(event->rank, "stuck", "{s:s, s:o, s:o}", "why", event->cause, "state", state, "details",
                    details);
}

void event_log_write_job_event(const struct job_event *event)
{
    const struct rank *rank = event->rank;
    switch (event->kind) {
    case JOB_EVENT_START:
        event_log_write(rank, "start", "{s:s, s:i}", "host", rank->host->entry->name, "pid", rank->pid);
        break;
    case JOB_EVENT_REPLACE:
        event_log_write(rank, "replace", "{s:[i, i], s:s}", "subject", event->replaced->world->serial,
                        (int)event->replaced->id.rank, "host", rank->host->entry->name);
        break;
    case JOB_EVENT_EXIT:
        event_log_write(rank, "exit", "{s:s, s:i, s:b}", "how", exit_report_name(event->exit.cause), "code",
                        event->exit.code, "orderly", event->is_orderly);
        break;
    case JOB_EVENT_ACCUSE:
        event_log_write(rank, "accuse", "{s:[i, i]}", "subject", event->accused->world->serial,
                        (int)event->accused->id.rank);
        break;
    case JOB_EVENT_SIGNAL:
        event_log_write(NULL, "signal", "{s:i, s:s*, s:s}", "signal", event->signal, "host",
                        event->host ? event->host->entry->name : NULL, "action", event->action);
        break;
    case JOB_EVENT_RESTART:
        event_log_write(NULL, "restart", "{s:i, s:i, s:o}", "count", front.job.restart.count, "first_world",
                        front.job.world_count, "text", event_log_text(event->cause));
        break;
    case JOB_EVENT_SPAWN:
        event_log_write(rank, "spawn", "{s:i, s:i}", "new_world", event->world->serial, "size",
                        (int)event->world->size);
        break;
    case JOB_EVENT_STUCK:
        write_stuck(event);
        break;
    case JOB_EVENT_HOST_LOST:
        event_log_write(NULL, "host-lost", "{s:s}", "host", event->host->entry->name);
        break;
    }
}

static void name_process(json_t *fields, const char *key, struct process_id id)
{
    const struct world *world = job_find_world(&front.job, id.world);
    if (id.world)
        json_object_set_new(fields, key, json_pack("[i, i]", world ? (int)world->serial : -1, (int)id.rank));
}

void event_log_write_from_rank(const struct rank *rank, const char *payload, size_t bytes)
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
            event_log_write_at(report.time, rank, event_name(event->kind),
                               json_pack("{s:s, s:I}", "name",
                                         is_call ? call_name(event->context) : point_name(event->context),
                                         "count", (json_int_t)event->value));
        return;
    }
    if (report.name[0]) {
        report.name[sizeof report.name - 1] = '\0';
        event_log_write_at(
            report.time, rank, event_name(event->kind),
            json_pack("{s:o, s:I}", "name", event_log_text(report.name), "count", (json_int_t)event->value));
        return;
    }
    char context[20];
    snprintf(context, sizeof context, "%016llx", (unsigned long long)event->context);
    json_t *fields =
        json_pack("{s:I, s:s*}", "value", (json_int_t)event->value, "comm", event->context ? context : NULL);
    name_process(fields, "subject", event->subject);
    name_process(fields, "from", event->informant);
    event_log_write_at(report.time, rank, event_name(event->kind), fields);
}
