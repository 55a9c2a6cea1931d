/* The event log of --events: JSON Lines, as docs/faults.md describes them. Without a log, nothing is done. */
#pragma once

#include "launcher/policy/job.h"

#include <jansson.h>

void event_log_open(const char *path, uint32_t world_size);
void event_log_write_job_event(const struct job_event *event);
/* `format` and what follows are json_pack's, for the event's own fields. The rank may be NULL. */
void event_log_write(const struct rank *rank, const char *event, const char *format, ...);
/* For what happened earlier. Takes the fields. */
void event_log_write_at(int64_t time, const struct rank *rank, const char *event, json_t *fields);
/* The payload of a LINK_EVENT. */
void event_log_write_from_rank(const struct rank *rank, const char *payload, size_t bytes);
/* A JSON string of any bytes: those that are not UTF-8 become question marks. */
json_t *event_log_text(const char *text);
