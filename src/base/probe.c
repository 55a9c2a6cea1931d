#include "base/probe.h"

void (*probe_point_hook)(enum protocol_point point);
void (*probe_event_hook)(const struct event *event);
