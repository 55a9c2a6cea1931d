#include "core/coll/blocking_mode.h"

const struct coll_form coll_blocking = {.mode = COLL_BLOCKING};
