/* What a rank finds out about its host by itself, under a launcher that does not tell it. */
#pragma once

#include "core/pmi/launch_info.h"

/* Fills in `epoch`, `host`, `host_name` and `listen_address`. `may_span_hosts` must be set. Returns an
 * explained error. */
int local_host_describe(struct launch_info *info);
