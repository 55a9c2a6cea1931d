#include "core/coll/blocking_or_request.h"

const struct coll_form coll_blocking = {.mode = COLL_BLOCKING};
