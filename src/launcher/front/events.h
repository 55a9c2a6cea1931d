/* The event log of --events: JSON Lines, as docs/faults.md describes them. Without a log, nothing is done. */
#pragma once

#include "launcher/front/job.h"

#include <jansson.h>

void events_open(const char *path);
/* `format` and what follows are json_pack's, for the event's own fields. The rank may be NULL. */
void events_write(const struct rank *rank, const char *event, const char *format, ...);
/* For what happened earlier. Takes the fields. */
void events_write_at(int64_t time, const struct rank *rank, const char *event, json_t *fields);
/* The payload of a LINK_EVENT. */
void events_relay(const struct rank *rank, const char *payload, size_t bytes);
/* A JSON string of any bytes: those that are not UTF-8 become question marks. */
json_t *events_text(const char *text);
